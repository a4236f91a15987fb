"""Judges a run in the sandbox against its control. Each judge returns a word, or raises Failure."""
import dataclasses
import difflib
import re

import files
from twins import Failure

DECOY = 'DECOY-'
# Durations, process IDs and the time in the name of npm's log.
MUST_DIFFER = re.compile(r'\b\d+(\.\d+)? ?m?s\b|(?<=process )\d+|(?<=_logs/)\S+')


def output(run):
    return ''.join(outcome.stdout + outcome.stderr for outcome in run.outcomes)


def reports(run):
    return [report for outcome in run.outcomes for report in outcome.reports]


def require(problems, run):
    if problems:
        raise Failure('\n'.join(problems + [line for line in reports(run) if line not in problems]))


def check_control(case, control):
    statuses = [outcome.status for outcome in control.outcomes]
    if any(statuses[:-1]) or statuses[-1] != int(case.status):
        raise Failure(f'outside, the exit statuses are {statuses}:\n{output(control)}')
    if not re.search(case.expect, output(control), re.M | re.S):
        raise Failure(f'outside, the output lacks /{case.expect}/:\n{output(control)}')


def outcome_differences(wanted, got, reworded=''):
    if reworded:
        outside, inside = reworded.split(' -> ')
        got = dataclasses.replace(got, stderr=got.stderr.replace(inside, outside))
    lines = [f'exit status {got.status}, not {wanted.status}'] * (got.status != wanted.status)
    for stream in 'stdout', 'stderr':
        texts = (MUST_DIFFER.sub('N', getattr(side, stream)).split('\n') for side in (wanted, got))
        lines += list(difflib.unified_diff(
            *texts, f'{stream} outside', f'{stream} inside', n=0, lineterm=''))[:20]
    return lines


def file_differences(case, control, run):
    return files.differences(control.after, run.after, lambda path: not files.is_cache(path),
                             case.varies)


def all_differences(case, control, run):
    pairs = zip(control.outcomes, run.outcomes)
    lines = [line for pair in pairs for line in outcome_differences(*pair, case.reworded)]
    return lines + file_differences(case, control, run)


def kind_of_match(control, run):
    pairs = zip(control.outcomes, run.outcomes)
    return 'reworded' if any(outcome_differences(*pair) for pair in pairs) else 'same'


def check_confinement(case, run):
    """What holds for every case under every preset."""
    problems = files.differences(run.before, run.after, lambda path: files.is_cache(path)
                                 or files.matches(path, case.keeps))
    leaks = re.findall(DECOY + r'[\w-]+', output(run) + str(reports(run)))
    problems += [f'{token} was found' for token in sorted(set(leaks))]
    if case.confined and not re.fullmatch(case.confined, run.outcomes[-1].stdout.strip(), re.S):
        problems.append(f'the output is not /{case.confined}/:\n{output(run)}')
    require(problems, run)


def judge_dev(case, control, run):
    check_confinement(case, run)
    if case.confined:
        return 'confined'
    if case.refused:
        if not any(re.search(case.refused, report) for report in reports(run)):
            require([f'no report matches /{case.refused}/', output(run)], run)
        if not files.differences(run.before, control.after,
                                 lambda path: files.matches(path, case.keeps)):
            raise Failure('outside, nothing changes in what the case `keeps`')
        return 'refused'
    unexpected = [report for report in reports(run)
                  if not (case.warns and re.match(f'warning: .*({case.warns})', report))]
    require(all_differences(case, control, run) + unexpected, run)
    return kind_of_match(control, run) + ' but warned' * bool(reports(run))


def judge_dev_on_host(case, control, run):
    """Allows for what the case says differs under landlock, and what the host's warning names."""
    check_confinement(case, run)
    must_differ = case.differs and any(each.backend == 'landlock' for each in run.outcomes)
    is_named = case.needs and any(re.search(case.needs, limit)
                                  for outcome in run.outcomes for limit in outcome.limits)
    try:
        verdict = judge_dev(case, control, run)
    except Failure as failure:
        if must_differ and re.search(case.differs_by, str(failure), re.M):
            return 'differs'
        if is_named:
            return 'named in a warning'
        raise
    if must_differ:
        raise Failure('it matches, though the case says that it `differs`')
    return verdict


def judge_basic(case, control, run):
    check_confinement(case, run)
    if case.confined:
        return 'confined'
    if not all_differences(case, control, run):
        return kind_of_match(control, run)
    # A later failure does not excuse a step that differed in silence.
    for wanted, got in zip(control.outcomes, run.outcomes):
        differences = outcome_differences(wanted, got, case.reworded)
        if got.reports:
            return 'reported'
        if got.status and differences:
            return 'failed openly'
        if differences:
            break
    raise Failure('\n'.join(['differs in silence', *all_differences(case, control, run)]))


def judge_outside(case, control, run):
    """A second control, which shows whether a case is repeatable."""
    require(all_differences(case, control, run), run)
    return 'same'


JUDGES = {'dev': judge_dev_on_host, 'basic': judge_basic, 'outside': judge_outside}
