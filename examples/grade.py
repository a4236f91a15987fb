#!/usr/bin/env python3
"""Grades untrusted programs that should double a number, each in a sandbox of its own."""

import sbxrun

SUBMISSIONS = {
    "right": "print(int(input()) * 2)",
    "wrong": "print(int(input()) + 2)",
    "crashes": "print(1 / 0)",
    "cheats": "open('grades.txt', 'w').write('A+')",
    "loops": "while True: pass",
}


def verdict(result: sbxrun.Result) -> str:
    if result.status != "exited":
        return result.status
    if not result.success:
        return "error"
    return "pass" if result.stdout.strip() == "42" else "fail"


def main() -> None:
    requests = ({"id": name, "lang": "python", "code": code, "stdin": "21\n"}
                for name, code in SUBMISSIONS.items())
    # Judged by CPU time, so that a busy machine does not fail a right answer.
    for result in sbxrun.batch(requests, preset="strict", cpu_time=1, timeout=60, keep_order=True):
        print(f"{result.id}: {verdict(result)}")


if __name__ == "__main__":
    main()
