#!/usr/bin/env bats
# Programs that ignore TMPDIR and HOME, under the landlock backend.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load helpers

setup() {
    setup_scratch
    need_landlock
    NAME=sbxrun-test-$$-$RANDOM
}

teardown() {
    stop_background
    "$SBXRUN" --stop box >/dev/null 2>&1 || true
    rm -rf /{tmp,var/tmp,dev/shm}/"$NAME"
}

# Runs a line of bash, with $N as a name that the host does not have: inside [OPTION...] LINE
inside() {
    sbx --backend landlock --env "N=$NAME" "${@:1:$#-1}" bash -ec "${*: -1}"
}

# bats test_tags=once
@test "Java makes temporary files, and Maven validates offline, with nothing else printed" {
    cat >T.java <<'END'
import java.nio.file.*;
class T { public static void main(String[] arguments) throws Exception {
    Path file = java.io.File.createTempFile("test", null).toPath();
    Files.writeString(file, "temporary");
    System.out.println(Files.readString(Files.move(file, Files.createTempDirectory("d").resolve("f"))));
}}
END
    inside 'java T.java'
    printed temporary
    expect '.stderr == ""'
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId>
        <version>1</version></project>' >pom.xml
    for preset in basic dev; do
        inside --preset $preset --env "REAL=$HOME" 'mvn -B -o -Duser.home="$REAL" validate'
        expect '.success and (.stdout | contains("BUILD SUCCESS"))'
    done
    [ ! -e ~/.m2 ]
}

@test "a script can use /tmp, /var/tmp and /dev/shm, and the host's stay as they are" {
    for preset in basic strict; do
        inside --preset $preset 'for place in /tmp /var/tmp /dev/shm; do
            mkdir -p $place/$N/a/b; echo $place >$place/$N/a/b/f; cp -a $place/$N/a $place/$N/c
            ln -s $place/$N/c/b/f $place/$N/link; sed -i s/^/=/ $place/$N/c/b/f; cat $place/$N/link
            (cd $place/$N; find . -name f | wc -l); done'
        printed $'=/tmp\n2\n=/var/tmp\n2\n=/dev/shm\n2'
    done
    [[ ! -e /tmp/$NAME && ! -e /var/tmp/$NAME && ! -e /dev/shm/$NAME ]]
    inside 'echo same >/tmp/$N; cat "$TMPDIR/$N"; cd /; cat tmp/$N; rm /tmp/$N; [ ! -e "$TMPDIR/$N" ]'
    printed $'same\nsame'
}

@test "the host's /tmp is closed with the library, without it, and round it" {
    echo decoy-text >"/tmp/$NAME"
    inside '! cat /tmp/$N && ! cat /tmp/../tmp/$N && ! env -u LD_PRELOAD cat /tmp/$N
        ! env -u LD_PRELOAD sh -c "echo >/tmp/$N" && echo own >/tmp/$N && cat /tmp/$N'
    printed own
    [[ $(<"/tmp/$NAME") == decoy-text ]]
    inside --unset-env LD_PRELOAD 'cat /tmp/$N'
    expect '(.stderr | test("Permission denied")) and any(.warnings[]; test("/tmp is closed \\(use"))'
}

@test "a grant or a workdir in /tmp is the host's own" {
    mkdir "/tmp/$NAME"
    inside --rw "/tmp/$NAME" 'echo granted >/tmp/$N/f; echo private >/tmp/$N.other'
    [[ $(<"/tmp/$NAME/f") == granted && ! -e /tmp/$NAME.other ]]
    cd "/tmp/$NAME"
    inside 'cat /tmp/$N/f; mkdir -p /tmp/$N/a/b "$TMPDIR/c/d" ~/e/f; [ -d "$TMPDIR/c/d" -a -d ~/e/f ]'
    printed granted
    [ -d a/b ]
    cd "$WORK"
    inside 'mkdir -p "$PWD/a/b"'
    [ -d a/b ]
}

@test "the home's real path leads to the private home, and what is lost there is reported" {
    mkdir ~/.tool
    echo granted >~/.tool/file
    echo decoy-text >~/.secret
    inside --ro ~/.tool --env "REAL=$HOME" 'cat $REAL/.tool/file; ! cat $REAL/.secret
        mkdir -p $REAL/.app/a; echo new >$REAL/.app/a/f; cat ~/.app/a/f'
    printed $'granted\nnew'
    expect 'any(.warnings[]; contains("/.app"))'
    [ ! -e ~/.app ]
}

@test "programs, interpreters and libraries in /tmp can be run" {
    echo 'int answer(void) { return 42; }' >answer.c
    inside 'mkdir /tmp/$N; cp /bin/sh /tmp/$N/shell; printf "#!/tmp/$N/shell -e\necho \$1\n" >/tmp/$N/script
        chmod +x /tmp/$N/script; /tmp/$N/script direct; PATH=/tmp/$N:$PATH env script searched
        cc -shared -o /tmp/$N/answer.so answer.c
        python3 -c "import ctypes, os; print(ctypes.CDLL(\"/tmp/$N/answer.so\").answer(), flush=True)
os.waitpid(os.posix_spawn(\"/tmp/$N/script\", [\"script\", \"spawned\"], os.environ), 0)"'
    printed $'direct\nsearched\n42\nspawned'
}

@test "relative links, doubled slashes and a directory on PATH behave as outside" {
    inside 'mkdir -p /tmp/$N/{bin/cat,links}; echo text >/tmp/$N/file; cat //tmp/$N/file
        ln -s /tmp/$N/file lasting; readlink lasting | sed s/$N/N/
        ln -s /tmp/$N/file /tmp/$N/links/; cd /tmp/$N; ln -s /tmp/$N/file link
        PATH=/tmp/$N/bin:$PATH env cat link links/file'
    printed $'text\n/tmp/N/file\ntext\ntext'
}

@test "tmpfile, Unix sockets and Node's own system calls follow" {
    printf '#include <stdio.h>\nint main(void) { return puts(tmpfile() ? "made" : "failed") < 0; }' >t.c
    cc -o t t.c
    inside './t; echo 1234 >/tmp/$N; node -p "fs.statSync(\"/tmp/$N\").size"
        python3 -c "import socket
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(\"/tmp/$N.sock\"); server.listen(); client.connect(\"/tmp/$N.sock\"); print(\"connected\")"'
    printed $'made\n5\nconnected'
}

# bats test_tags=once
@test "a program's own search path, its preloads and AddressSanitizer work as outside" {
    mkdir lib
    echo 'int answer;' | cc -xc -shared -o lib/libanswer.so -
    printf '#include <dlfcn.h>\nint main(void) { return !dlopen("libanswer.so", RTLD_NOW); }' >main.c
    cc -o main main.c -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'
    echo 'int main(void) { return 0; }' | cc -xc -fsanitize=address -o checked -
    inside --env "LD_PRELOAD=$PWD/lib/libanswer.so" \
        'grep -c libanswer /proc/self/maps >/tmp/$N'
    expect '.success and .stderr == ""'
    inside './main; ./checked'
    expect '.success and .stderr == ""'
}

@test "the commands of a named sandbox share their /tmp, and other runs do not" {
    sbx --backend landlock --start box
    sbx --in box sh -c "echo kept >/tmp/$NAME"
    sbx --in box cat "/tmp/$NAME"
    printed kept
    sbx --in box cp /bin/cat "/tmp/$NAME.cat"
    sbx --in box --chdir /tmp "/tmp/$NAME.cat" "$NAME"
    printed kept
    inside '[ ! -e /tmp/$N ]'
    expect .success
}

@test "--explain names the host's file that a command missed in /tmp" {
    echo text >"/tmp/$NAME"
    inside --explain 'cat /tmp/$N'
    expect --arg hint "--ro /tmp/$NAME" 'any(.denials[]; .hint == $hint)'
}

# bats test_tags=once
@test "random file operations give in /tmp what they give in a real directory" {
    cat >walk.py <<'END'
import os, random, shutil, sys
random.seed(1)
os.mkdir(top := sys.argv[1])
one = [os.mkdir, os.rmdir, os.unlink, shutil.rmtree, lambda p: open(p, 'a').write('x'),
       lambda p: open(p).read(), lambda p: sorted(os.listdir(p)), lambda p: os.lstat(p).st_mode,
       lambda p: os.access(p, os.W_OK), lambda p: os.chmod(p, 0o750), lambda p: os.truncate(p, 2)]
two = [os.rename, os.link, os.symlink]
def path():
    return '/'.join([top, *random.choices(['a', 'b', 'c', 'a/../b', './c'], k=random.randint(1, 2))])
for _ in range(1500):
    try:
        print(random.choice(one)(path()) if random.random() < .8 else random.choice(two)(path(), path()))
    except OSError as error:
        print('error', error.errno)
END
    python3 walk.py "$OUTSIDE/real" >wanted
    inside 'python3 walk.py /tmp/$N | diff wanted -'
    printed ''
}
