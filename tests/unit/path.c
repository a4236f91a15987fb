#include "base/path.h"
#include "base/io.h"
#include "base/memory.h"
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where there are no symlinks, the text alone must lead where the kernel does. */
static void test_normalizing_agrees_with_the_kernel(void)
{
    static const char *const parts[] = {"/", "/.", "/..", "/d", "/d"};
    CHECK(system("mkdir -p d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d") == 0);
    AUTO_FREE char *middle = realpath("d/d/d/d/d/d/d/d", NULL);
    for (int round = 0; round < 500; round++) {
        AUTO_BUFFER struct buffer path = {0};
        buffer_add_string(&path, middle);
        for (uint32_t left = random_below(9); left; left--)
            buffer_add_string(&path, parts[random_below(COUNT_OF(parts))]);
        AUTO_FREE char *normal = path_normalize(path.data), *real = realpath(path.data, NULL);
        AUTO_FREE char *parent = path_parent(normal), *again = path_join(parent, path_name(normal));
        CHECK_EQUAL(normal, real);
        CHECK_EQUAL(again, normal);
        CHECK(path_is_within(normal, parent) && !path_is_within(parent, normal));
    }
    AUTO_FREE char *root = path_normalize("/../..//.");
    CHECK_EQUAL(root, "/");
    CHECK(path_is_within("/a", "/") && path_is_within("/a", "/a") && !path_is_within("/ab", "/a"));
}

static void test_symlinks_are_not_followed(void)
{
    CHECK(system("mkdir -p kept tree/shut && touch kept/file tree/shut/file && "
                 "ln -s ../kept tree/link && chmod 0 tree/shut") == 0);
    AUTO_CLOSE int tree = open("tree", O_PATH);
    CHECK(open_no_symlinks(tree, "link/file", O_RDONLY, 0) < 0 && errno == ELOOP);
    CHECK(open_beneath(tree, "../kept/file", O_RDONLY, 0) < 0 && errno == EXDEV);
    CHECK(remove_tree(AT_FDCWD, "tree") == 0);
    CHECK(access("tree", F_OK) < 0 && access("kept/file", F_OK) == 0);
}

static void test_a_private_directory_is_private(void)
{
    struct error error;
    AUTO_CLOSE int fd = open_private_directory("private", &error);
    CHECK(fd >= 0 && symlink("private", "alias") == 0);
    CHECK(open_private_directory("alias", &error) < 0);
    CHECK(chmod("private", 0750) == 0 && open_private_directory("private", &error) < 0);
}

int main(void)
{
    test_normalizing_agrees_with_the_kernel();
    test_symlinks_are_not_followed();
    test_a_private_directory_is_private();
}
