"""Makes copies of a lived-in home and project, and runs a case's commands in them."""
import dataclasses
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile

import files
from cases import HERE

ORDINARY_ID = 4242
TIMEOUT = int(os.environ.get('TEST_TIMEOUT', 180))
BACKENDS = ('namespaces', 'landlock')
SHELL = ['bash', '-e', '-o', 'pipefail', '-c']
# With the dates fixed, commits and reflogs can be compared byte for byte.
DATES = 'export GIT_{AUTHOR,COMMITTER}_DATE=2024-05-06T07:08:09Z; '
HOST_LIMITS = re.compile(r"^landlock backend: |^fell back to |^this kernel|seccomp listener|"
                         r"^the command runs as the host's root|reading the command's memory")


class Failure(Exception):
    pass


class Refusal(Failure):
    """sbxrun did not start the command."""


@dataclasses.dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    reports: list  # sbxrun's denials, warnings and error
    backend: str = ''
    limits: tuple = ()  # the warnings that every run on this host gets


@dataclasses.dataclass
class Run:
    outcomes: list
    before: dict
    after: dict


def remove(directory):
    subprocess.run(['chmod', '-R', 'u+rwX', directory], check=True)
    shutil.rmtree(directory)


def read_result(done):
    try:
        result = json.loads(done.stdout)
    except ValueError:
        raise Failure(f'sbxrun gave no result: {done.stdout}{done.stderr}') from None
    if result['status'] == 'invalid_policy':
        raise Refusal(f'the run was refused: {result["error"]}')
    if result['status'] not in ('exited', 'signaled'):
        raise Failure(f'the run ended as {result["status"]}: {result["error"]}')
    reports = [f'denial: {denial["kind"]} {denial["what"]} ({denial["hint"]})'
               for denial in result['denials']]
    limits = tuple(filter(HOST_LIMITS.search, result['warnings']))
    reports += [f'warning: {warning}' for warning in result['warnings'] if warning not in limits]
    return Outcome(done.status, result['stdout'], result['stderr'], reports,
                   result['enforced']['backend'], limits)


class Twins:
    def __init__(self, sbxrun, as_root):
        self.uid = os.geteuid() or (0 if as_root else ORDINARY_ID)
        self.scratch = pathlib.Path(tempfile.mkdtemp(
            prefix='sbxrun-parity.', dir=os.environ.get('TEST_TMPDIR', '/var/tmp')))
        shared = self.scratch / 'shared'
        shutil.copytree(HERE / 'setup', shared)
        shutil.copy(HERE / 'environment', shared)
        shutil.copy(sbxrun, shared / 'sbxrun')
        subprocess.run(['cc', '-D_GNU_SOURCE', '-o', shared / 'host', HERE / '../fixtures/host.c'],
                       check=True)
        gid = os.getegid() if os.geteuid() else self.uid
        for name, own, entry in (('passwd', self.uid, f'{gid}:Dev:/home/dev:/bin/bash'),
                                 ('group', gid, '')):
            others = [line for line in pathlib.Path('/etc', name).read_text().splitlines()
                      if not re.match(f'dev:|[^:]*:[^:]*:{own}:', line)]
            (shared / name).write_text('\n'.join([f'dev:x:{own}:{entry}', *others, '']))
        subprocess.run(['chmod', '-R', 'a+rX', shared], check=True)

    def enter(self, twin, ports, directory, command):
        unshare = ['unshare', '--mount', '--net', '--pid', '--kill-child', '--mount-proc']
        if os.geteuid():
            unshare += ['--map-current-user', '--keep-caps']
        try:
            done = subprocess.run(
                [*unshare, HERE / 'enter', twin, str(self.uid), ports, directory, *command],
                env={'PATH': '/usr/sbin:/usr/bin:/sbin:/bin'}, stdin=subprocess.DEVNULL,
                capture_output=True, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            raise Failure(f'no end after {TIMEOUT} s: {command[-1]}') from None
        return Outcome(done.returncode, done.stdout.decode(errors='replace'),
                       done.stderr.decode(errors='replace'), [])

    def prepare(self, twin, ports, directory, line):
        done = self.enter(twin, ports, directory, [*SHELL, DATES + line])
        if done.status:
            raise Failure(f'could not prepare with `{line}`:\n{done.stdout}{done.stderr}')

    def copy(self, original, name=None):
        twin = self.scratch / name if name else pathlib.Path(tempfile.mkdtemp(dir=self.scratch))
        subprocess.run(['cp', '-aT', '--reflink=auto', original, twin], check=True)
        return twin

    def make_home(self):
        for name in 'home', 'home/dev', 'srv', 'tmp', 'var-tmp':
            path = self.scratch / 'base' / name
            path.mkdir(parents=True)
            if name != 'home':
                os.chown(path, self.uid, -1 if os.geteuid() else self.uid)
            if 'tmp' in name:
                path.chmod(0o1777)
        self.prepare(self.scratch / 'base', '', '/home/dev', '. /mnt/home.sh')

    def make_topic(self, topic):
        twin = self.copy(self.scratch / 'base', topic)
        self.prepare(twin, '8080 9418', '/' + files.PROJECT,
                     f'. /mnt/common.sh; . /mnt/{topic}.sh; commit "Add {topic}"')

    def make_original(self, case):
        """The state that all twins of a case start from."""
        twin = self.copy(self.scratch / case.topic) if case.before else self.scratch / case.topic
        if case.before:
            self.prepare(twin, '8080 9418', '/' + files.PROJECT, case.before)
        return twin

    def run_step(self, twin, case, step, preset, host):
        command = [*SHELL, DATES + step.line]
        directory = os.path.join('/' + files.PROJECT, step.directory)
        if preset == 'outside' or step.on_host:
            return self.enter(twin, case.ports, directory, command)
        sbxrun = (['/mnt/sbxrun', '--backend', host] if host in BACKENDS
                  else ['/mnt/host', host, '/mnt/sbxrun'])
        flags = ['--preset', preset, '--timeout', str(TIMEOUT)]
        flags += [word for port in case.ports.split() for word in ('--host-port', port)]
        flags += shlex.split(case.flags.replace('~', '/home/dev'))
        return read_result(self.enter(twin, case.ports, directory, [*sbxrun, *flags, *command]))

    def run(self, original, before, case, preset, host=None):
        twin = self.copy(original)
        try:
            outcomes = [self.run_step(twin, case, step, preset, host) for step in case.steps]
            return Run(outcomes, before, files.snapshot(twin))
        finally:
            remove(twin)
