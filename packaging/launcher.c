/* The single-file executable. It carries a PyInstaller tree, unpacks it on first
 * use, and replaces itself with the program inside. So there is one process, to
 * which every signal goes, and nothing to clean up after it. The exception is the
 * daemon on macOS: see stay_as_parent.
 *
 * Each version has a tree in the store, named by its hash. A process holds a
 * shared lock on its tree for life, and changes to the store are made under an
 * exclusive lock on the store. A tree is whole whenever it has its name: it is
 * built, and taken apart, under the name SCRATCH.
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

#ifndef STAYS_AS_PARENT /* The tests choose for themselves. */
#ifdef __APPLE__
#define STAYS_AS_PARENT true
#else
#define STAYS_AS_PARENT false
#endif
#endif

#define SCRATCH ".scratch"
#define TREE_PREFIX "tree-"
#define RESTART 75 /* The exit code of a daemon that asks its parent to start afresh. */

/* Linked in, not appended, so that it survives strip and codesign. */
__asm__(READ_ONLY_SECTION "\n"
        ".globl boss_sched_payload\n"
        "boss_sched_payload:\n"
        ".incbin \"" PAYLOAD_FILE "\"\n"
        ".text");
extern const char payload[] __asm__("boss_sched_payload");
extern char **environ;

static const char *store;
static bool unpacking;
static pid_t child;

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

static int must(int result)
{
    if (result >= 0)
        return result;
    warn("cannot unpack into %s (XDG_DATA_HOME chooses another place)", store);
    if (unpacking)
        remove_scratch(); /* It may be what filled the disk. */
    exit(1);
}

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

/* Whether we can have a store here. Root, which sudo may give a user's HOME, must
 * neither run what that user could change nor leave its own files in their way. */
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

static char *store_in(const char *home)
{
    char *usual = formatted("%s/.local/share/boss-sched", home);
    char *spare = formatted("%s/.boss-sched-unpacked", home);
    return suits_us(usual) ? usual : suits_us(spare) ? spare : NULL;
}

/* Not a cache directory: cleaners empty those, under a live daemon too. */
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

static void make_directories(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700); /* If this matters, the last one fails too. */
        *slash = '/';
    }
    must(mkdir(path, 0700) < 0 && errno != EEXIST ? -1 : 0);
}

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

/* What another user may have made or changed is neither run nor walked to delete. */
static void set_aside_unless_trusted(const char *entry)
{
    char *aside = formatted("%s/untrusted-%ld-%d-%s", store, (long)time(NULL),
                            (int)getpid(), strrchr(entry, '/') + 1);
    if (!is_trusted(entry))
        must(rename(entry, aside) < 0 && errno != ENOENT ? -1 : 0);
}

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

/* The caller may have closed a standard stream; its number is not ours to use. */
static int renumbered(int fd)
{
    int kept = fcntl(fd, F_DUPFD, STDERR_FILENO + 1);
    close(fd);
    return kept;
}

/* Return a descriptor that holds the lock, or -1. */
static int lock_directory(const char *path, int operation)
{
    struct stat locked, named;
    int fd = open(path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return -1;
    /* Before the lock was ours, its last holder may have taken the directory away. */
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

/* A record is a kind, a path, NUL, a size in decimal, NUL, the content and NUL. */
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
    /* Or a power cut could leave a tree that has its name and lacks its content. */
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

/* Remove the trees that no process uses. The newest is spared, or two versions
 * that are installed side by side would unpack at every turn. */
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

/* Return the lock on this version's tree, unpacking it if need be. */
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

/* PyInstaller sets some variables and deletes others, so entry.py gets a copy of
 * them all, from which to put the caller's environment back. */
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

static bool may_be_the_daemon(int argc, char **argv)
{
    while (--argc > 0)
        if (strcmp(argv[argc], "daemon") == 0)
            return true;
    return false;
}

static void forward(int number)
{
    int saved = errno;
    kill(child, number);
    errno = saved;
}

/* macOS gives jobs the privacy grants of the program that launchd started, by its
 * path and signature. Our path stays the same through updates, and a tree's does not.
 *
 * This returns only in a child. We pass signals on to it, and end as it ends. If
 * we are killed, a pipe that we hold closes, and entry.py kills the child. At a
 * restart it is we who become the file at *path*, so that its grants count. */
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
