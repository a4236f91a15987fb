#!/usr/bin/python3 -B
"""Runs real commands outside and inside the sandbox, and compares. See docs/testing.md."""
import collections
import concurrent.futures
import os
import re
import signal
import sys
import textwrap

import cases
import files
import verdicts
from twins import Failure, Refusal, Twins, remove

PRESETS = os.environ.get('PARITY_PRESETS', 'dev basic').split()
HOSTS = os.environ.get('PARITY_HOSTS', '').replace(',', ' ').split()
IMITATED = 'ubuntu docker wsl wsl-docker yama2 yama3 no-netns gvisor'.split()
LEAST_MATCHING = 0.9
USER = os.environ.get('PARITY_USER', 'user')
VERBOSE = bool(os.environ.get('PARITY_VERBOSE'))
JOBS = int(os.environ.get('TEST_JOBS', len(os.sched_getaffinity(0))))


def runs_of(case):
    """Each preset and host under which the case is compared with its control."""
    if HOSTS:
        return [(preset, host) for host in HOSTS for preset in PRESETS]
    others = ['landlock', *IMITATED * bool(case.everywhere)] if 'dev' in PRESETS else []
    return [(preset, 'namespaces') for preset in PRESETS] + [('dev', host) for host in others]


def label(preset, host):
    return preset if host == 'namespaces' else f'{preset} on {host}'


def judge(twins, topic_made, case):
    """Returns a label, a verdict and its details for each preset on each host."""
    runs = runs_of(case)
    try:
        topic_made.result()
        original = twins.make_original(case)
        before = files.snapshot(original)
        control = twins.run(original, before, case, 'outside')
        verdicts.check_control(case, control)
    except Failure as failure:
        return [(label(*where), 'FAILED', str(failure)) for where in runs]
    results = []
    for preset, host in runs:
        try:
            run = twins.run(original, before, case, preset, host)
            verdict = verdicts.JUDGES[preset](case, control, run)
            details = '\n'.join(verdicts.reports(run)) * VERBOSE
        except Refusal as refusal:
            is_named = case.needs and re.search(case.needs, str(refusal))
            verdict, details = ('named in an error', '') if is_named else ('FAILED', str(refusal))
        except Failure as failure:
            verdict, details = 'FAILED', str(failure)
        results.append((label(preset, host), verdict, details))
    return results


def judge_all(twins, chosen):
    twins.make_home()
    pool = concurrent.futures.ThreadPoolExecutor(JOBS)
    try:
        topics = {topic: pool.submit(twins.make_topic, topic)
                  for topic in sorted({case.topic for case in chosen})}
        judged = pool.map(lambda case: judge(twins, topics[case.topic], case), chosen)
        for case, results in zip(chosen, judged):
            yield from ((case.title, *result) for result in results)
    finally:
        pool.shutdown(cancel_futures=True)


def judge_manual(every_case):
    unlisted = cases.documented_refusals() ^ {case.name for case in every_case if case.refused}
    details = f'only one of them has {sorted(unlisted)}' if unlisted else ''
    return 'docs/dev.md lists what is refused', 'manual', 'FAILED' if unlisted else 'same', details


def judge_differences(every_case):
    listed = {(case.title, case.differs) for case in every_case if case.differs}
    unlisted = cases.documented_differences() ^ listed
    details = f'only one of them has {sorted(unlisted)}' if unlisted else ''
    if len(listed) > len(every_case) * (1 - LEAST_MATCHING):
        details += f'{len(listed)} of {len(every_case)} cases differ'
    return 'docs/landlock.md lists what differs', 'manual', 'FAILED' if details else 'same', details


def report(counts, title, preset, verdict, details):
    counts[preset][verdict] += 1
    print('not ok' if verdict == 'FAILED' else 'ok', f'{title} [{preset}: {verdict}]', flush=True)
    if details:
        print(textwrap.indent(details.rstrip(), '#   '), flush=True)


def main():
    every_case = cases.load()
    chosen = [case for case in every_case if re.search('|'.join(sys.argv[1:]), case.title)]
    if not chosen or not PRESETS or set(PRESETS) - verdicts.JUDGES.keys():
        sys.exit('usage: [PARITY_PRESETS="dev basic outside"] tests/parity/run.py [REGEX...]\n'
                 'A REGEX must match the "TOPIC: NAME" of some case.')
    if USER not in ('user', 'root') or (USER == 'root' and os.geteuid()):
        sys.exit('PARITY_USER must be "user", or "root" if you are root.')
    os.umask(0o022)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    counts = collections.defaultdict(collections.Counter)
    twins = Twins(os.environ.get('SBXRUN', cases.HERE / '../../sbxrun'), USER == 'root')
    try:
        for result in judge_all(twins, chosen):
            report(counts, *result)
    except Failure as failure:
        report(counts, 'the home', 'setup', 'FAILED', str(failure))
    finally:
        remove(twins.scratch)
    report(counts, *judge_manual(every_case))
    report(counts, *judge_differences(every_case))
    for name in (name for name in counts if name != 'manual'):
        print(f'{name}:', ', '.join(f'{n} {word}' for word, n in counts[name].most_common()))
    total = sum(counts.values(), collections.Counter())
    failed = total.pop('FAILED', 0)
    print(f'{sum(total.values())} passed, {failed} failed, 0 skipped')
    return int(failed > 0)


if __name__ == '__main__':
    sys.exit(main())
