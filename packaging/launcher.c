/* The single-file executable. It carries a "tree": the directory that PyInstaller
 * built, with Python and the program. It unpacks the tree on first use, and execs
 * the program inside. So there is one process, which gets every signal, and nothing
 * to clean up afterwards. The exception is the daemon on macOS: see stay_as_parent.
 *
 * Trees are unpacked in the "store", by default ~/.local/share/boss-sched. Each
 * version has its own, named by its hash. A process holds a shared lock on its tree
 * for as long as it runs, and the store is changed only under an exclusive lock on
 * the store. A tree that has its final name is always complete, because trees are
 * built and deleted under the name SCRATCH.
 *
 * bundle.py defines PAYLOAD_FILE and TREE_NAME, and entry.py takes over from main.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#define READ_ONLY_SECTION ".section __TEXT,__const"
#else
#include <sys/auxv.h>
#define READ_ONLY_SECTION ".section .rodata"
#endif

#ifndef STAYS_AS_PARENT /* The tests define it on the command line. */
#ifdef __APPLE__
#define STAYS_AS_PARENT true
#else
#define STAYS_AS_PARENT false
#endif
#endif

#define SCRATCH ".scratch"
#define TREE_PREFIX "tree-"
#define RESTART 75 /* The exit code by which a daemon asks its parent for a restart. */

/* The packed tree. It is linked in, not appended, to survive strip and codesign. */
__asm__(READ_ONLY_SECTION "\n"
        ".globl boss_sched_payload\n"
        "boss_sched_payload:\n"
        ".incbin \"" PAYLOAD_FILE "\"\n"
        ".text");
extern const char payload[] __asm__("boss_sched_payload");
extern char **environ;

static const char *store; /* The store's path. */
static bool unpacking;    /* Whether SCRATCH holds a tree that is being unpacked. */
static pid_t child;       /* The daemon, if this process stays as its parent. */

/* Like sprintf, into a new string. These strings are never freed. */
__attribute__((format(printf, 1, 2)))
static char *formatted(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        err(1, NULL);
    va_end(values);
    return text;
}

static char *in_store(const char *name)
{
    return formatted("%s/%s", store, name);
}

static int remove_entry(const char *path, const struct stat *status, int kind,
                        struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(in_store(SCRATCH), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Return a system call's result. If it failed, report that, clean up and exit. */
static int must(int result)
{
    if (result >= 0)
        return result;
    warn("cannot unpack into %s (XDG_DATA_HOME chooses another place)", store);
    if (unpacking)
        remove_scratch(); /* It may be what filled the disk. */
    exit(1);
}

/* Return this executable's absolute path, with symlinks resolved. */
static char *own_path(void)
{
#ifdef __APPLE__
    char started[PATH_MAX] = "";
    _NSGetExecutablePath(started, &(uint32_t){sizeof started});
#else
    /* Not /proc/self/exe, which stops naming a file that was renamed over. */
    const char *started = (const char *)getauxval(AT_EXECFN);
#endif
    char *resolved = realpath(started, NULL);
    if (!resolved)
        err(1, "cannot find %s", started);
    return resolved;
}

/* Return whether this user can keep a store at `path`, judging by who owns it and
 * its parents. Under sudo, root may have another user's HOME. Root must neither run
 * files that this user could change, nor leave root-owned files in that home. */
static bool suits_us(const char *path)
{
    uid_t us = geteuid();
    struct stat status;
    char *place = formatted("%s", path);
    for (char *slash; (slash = strrchr(place, '/')); *slash = '\0') {
        if (stat(place, &status) < 0)
            continue;
        if (status.st_uid != us)
            return us != 0 && strcmp(place, path) != 0 && access(place, W_OK) == 0;
        if (us != 0)
            return true;
    }
    return true;
}

/* Return a usable path for the store under `home`, or NULL. */
static char *store_in(const char *home)
{
    char *usual = formatted("%s/.local/share/boss-sched", home);
    char *spare = formatted("%s/.boss-sched-unpacked", home);
    return suits_us(usual) ? usual : suits_us(spare) ? spare : NULL;
}

/* Choose the store's path: under XDG_DATA_HOME, HOME, or the user's home in the
 * password database. It is not a cache directory, because cleanup tools empty those
 * even while a daemon is running from one. */
static char *store_path(void)
{
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    char *path;
    if (data && *data == '/' && suits_us(path = formatted("%s/boss-sched", data)))
        return path;
    if (home && *home == '/' && (path = store_in(home)))
        return path;
    struct passwd *user = getpwuid(geteuid());
    if (user && (path = store_in(user->pw_dir)))
        return path;
    errx(1, "nowhere to unpack: set XDG_DATA_HOME to a directory of your own");
}

/* Like mkdir -p, with mode 0700. */
static void make_directories(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700); /* A real failure makes the final mkdir fail too. */
        *slash = '/';
    }
    must(mkdir(path, 0700) < 0 && errno != EEXIST ? -1 : 0);
}

/* Return whether this is a directory of this user's that nobody else can write. */
static bool is_ours_alone(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_trusted(const char *entry)
{
    struct stat status;
    return lstat(entry, &status) == 0 && is_ours_alone(&status);
}

/* Rename a directory out of the way if another user may have made or changed it.
 * Such a directory is not safe to run, nor to walk in order to delete it. */
static void set_aside_unless_trusted(const char *entry)
{
    char *aside = formatted("%s/untrusted-%ld-%d-%s", store, (long)time(NULL),
                            (int)getpid(), strrchr(entry, '/') + 1);
    if (!is_trusted(entry))
        must(rename(entry, aside) < 0 && errno != ENOENT ? -1 : 0);
}

/* Create the store if needed, and make sure that only this user can write to it. */
static void make_store_private(void)
{
    struct stat status;
    if (stat(store, &status) == 0 && is_ours_alone(&status))
        return;
    make_directories(formatted("%s", store));
    must(chmod(store, 0700));
    must(stat(store, &status));
    if (!is_ours_alone(&status)) /* Some file systems have no modes. */
        errx(1, "cannot make %s private; set XDG_DATA_HOME to another place", store);
}

/* Move `fd` to a number above 2, and return that. If the caller closed a standard
 * stream, `fd` may have its number, and would be mistaken for that stream. */
static int renumbered(int fd)
{
    int kept = fcntl(fd, F_DUPFD, STDERR_FILENO + 1);
    close(fd);
    return kept;
}

/* flock a directory. Return a descriptor that holds the lock, or -1. */
static int lock_directory(const char *path, int operation)
{
    struct stat locked, named;
    int fd = open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return -1;
    /* Check the inode: the lock's last holder may have removed the directory. */
    bool held = flock(fd, operation) == 0 && fstat(fd, &locked) == 0 &&
                stat(path, &named) == 0 && locked.st_ino == named.st_ino;
    if (held)
        return renumbered(fd);
    close(fd);
    return -1;
}

static int sync_entry(const char *path, const struct stat *status, int kind,
                      struct FTW *place)
{
    (void)status, (void)place;
    if (kind == FTW_SL)
        return 0;
    int fd = must(open(path, O_RDONLY));
    must(fsync(fd));
    return close(fd);
}

static void write_file(const char *path, const char *content, size_t size)
{
    int fd = must(open(path, O_WRONLY | O_CREAT | O_EXCL, 0700));
    for (size_t done = 0; done < size;)
        done += must(write(fd, content + done, size - done));
    must(close(fd));
}

/* Unpack the payload into SCRATCH, sync it, and rename it to `tree`.
 *
 * Each record of the payload is a kind (d, l or f), a path, NUL, a size in decimal,
 * NUL, the content and NUL. */
static void unpack(const char *tree)
{
    char *scratch = in_store(SCRATCH);
    must(mkdir(scratch, 0700));
    unpacking = true;
    for (const char *record = payload; *record;) {
        char *path = formatted("%s/%s", scratch, record + 1), *end;
        size_t size = strtoul(strchr(record, '\0') + 1, &end, 10);
        const char *content = end + 1;
        if (*record == 'd')
            must(mkdir(path, 0700));
        else if (*record == 'l')
            must(symlink(content, path));
        else
            write_file(path, content, size);
        record = content + size + 1;
    }
    /* Sync first, or a power cut could leave an incomplete tree under its name. */
    must(nftw(scratch, sync_entry, 16, FTW_DEPTH | FTW_PHYS));
    must(rename(scratch, tree));
    unpacking = false;
}

static int is_tree(const struct dirent *entry)
{
    return strncmp(entry->d_name, TREE_PREFIX, strlen(TREE_PREFIX)) == 0;
}

static time_t unpacked_at(const struct dirent *entry)
{
    struct stat status;
    return stat(in_store(entry->d_name), &status) == 0 ? status.st_mtime : 0;
}

static int newest_first(const struct dirent **one, const struct dirent **other)
{
    time_t first = unpacked_at(*one), second = unpacked_at(*other);
    return (first < second) - (first > second);
}

/* Remove the trees that no process uses, except the newest. Without that exception,
 * two versions that are used in turn would keep deleting each other's tree. */
static void prune(void)
{
    struct dirent **entries;
    int count = must(scandir(store, &entries, is_tree, newest_first));
    for (int index = 1; index < count; index++) {
        char *tree = in_store(entries[index]->d_name);
        int lock = is_trusted(tree) ? lock_directory(tree, LOCK_EX | LOCK_NB) : -1;
        if (lock < 0)
            continue;
        rename(tree, in_store(SCRATCH));
        remove_scratch();
        close(lock);
    }
}

/* Unpack this version's tree if needed. Return a descriptor with a shared lock. */
static int claim(const char *tree)
{
    make_store_private();
    int lock = is_trusted(tree) ? lock_directory(tree, LOCK_SH) : -1;
    if (lock >= 0)
        return lock;

    int store_lock = must(lock_directory(store, LOCK_EX));
    set_aside_unless_trusted(tree);
    if (access(tree, F_OK) < 0) {
        set_aside_unless_trusted(in_store(SCRATCH));
        remove_scratch();
        prune();
        unpack(tree);
    }
    lock = must(lock_directory(tree, LOCK_SH));
    close(store_lock);
    return lock;
}

/* Copy every environment variable to _BOSS_SCHED_SAVED_<name>. PyInstaller sets some
 * variables and deletes others, and entry.py restores them from these copies. */
static void save_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **doubled = calloc(2 * count + 1, sizeof *doubled);
    if (!doubled)
        err(1, NULL);
    for (size_t index = 0; index < count; index++) {
        doubled[index] = environ[index];
        doubled[count + index] = formatted("_BOSS_SCHED_SAVED_%s", environ[index]);
    }
    environ = doubled;
}

/* Return whether any argument is "daemon". The options are not parsed here. */
static bool may_be_the_daemon(int argc, char **argv)
{
    while (--argc > 0)
        if (strcmp(argv[argc], "daemon") == 0)
            return true;
    return false;
}

/* A signal handler that passes the signal on to the child. */
static void forward(int number)
{
    int saved = errno;
    kill(child, number);
    errno = saved;
}

/* Fork, and stay as the daemon's parent. This function returns only in the child.
 *
 * macOS gives jobs the privacy grants of the program that launchd started, by its
 * path and signature. The launcher's path survives updates, and a tree's does not.
 *
 * The parent forwards signals to the child, and exits the way that the child did. If
 * the parent is killed, its end of the lifeline pipe closes, and entry.py kills the
 * child. If the child exits with RESTART, the parent execs the file at `path` with
 * the original environment `given`, so that the grants of that file apply. */
static void stay_as_parent(const char *path, char **argv, char **given, int lock)
{
    static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    int lifeline[2], status;
    sigset_t all, callers;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &callers);
    signal(SIGCHLD, SIG_DFL); /* Ignoring it would discard the child's status. */
    if (pipe(lifeline) < 0 || (child = fork()) < 0)
        err(1, "cannot start the daemon");
    if (child == 0) {
        close(lifeline[1]);
        setenv("_BOSS_SCHED_LIFELINE", formatted("%d", renumbered(lifeline[0])), true);
        sigprocmask(SIG_SETMASK, &callers, NULL);
        return;
    }

    enum { count = sizeof forwarded / sizeof *forwarded };
    void (*handlers[count])(int);
    for (size_t index = 0; index < count; index++)
        handlers[index] = signal(forwarded[index], forward);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            err(1, "cannot wait for the daemon");
    if (WIFEXITED(status) && WEXITSTATUS(status) == RESTART) {
        close(lock), close(lifeline[0]), close(lifeline[1]);
        for (size_t index = 0; index < count; index++)
            signal(forwarded[index], handlers[index]);
        execve(path, argv, given);
        err(1, "cannot run %s", path);
    }
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    _exit(1);
}

int main(int argc, char **argv)
{
    store = store_path();
    char *tree = in_store(TREE_PREFIX TREE_NAME);
    mode_t callers_umask = umask(077);
    int lock = claim(tree);
    umask(callers_umask);

    char *path = own_path(), **given = environ;
    save_environment();
    setenv("_BOSS_SCHED_LAUNCHER", path, true);
    setenv("_BOSS_SCHED_TREE_LOCK", formatted("%d", lock), true);
    /* Our caller may be a PyInstaller program too. */
    setenv("PYINSTALLER_RESET_ENVIRONMENT", "1", true);
    /* The bootloader needs libz before it has set this itself. */
    setenv("LD_LIBRARY_PATH", formatted("%s/_internal", tree), true);
    if (STAYS_AS_PARENT && may_be_the_daemon(argc, argv))
        stay_as_parent(path, argv, given, lock);
    argv[0] = formatted("%s/boss-sched", tree);
    execv(argv[0], argv);
    err(1, "cannot run %s (remove its directory to unpack it afresh, or set "
           "XDG_DATA_HOME to a place that allows programs)", argv[0]);
}
