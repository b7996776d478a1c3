/*
 * libarchive does the tar format and nothing else. The archives written are GNU tar, whose names
 * are raw bytes of any length.
 *
 * Unpacking is confined by one rule: every change is an *at() call on a single name that does not
 * follow a symlink, in a directory that the kernel has resolved beneath the destination.
 */
#include "proto/tree.h"

#include "common/scope.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    CHUNK_SIZE = 64 * 1024,
    LARGEST_SIZELESS_FILE = 64 * 1024 * 1024,
    MAX_ATTEMPTS = 3,
    KEPT_MODE_BITS = S_ISVTX | ACCESSPERMS,
};

static void entry_free_at(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

#define auto_entry __attribute__((cleanup(entry_free_at)))

/* WHY may be NULL for the usual text of CAUSE. A long name is cut so that the cause always fits. */
static int describe(TreeError *error, int cause, const char *verb, const char *name,
                    const char *why)
{
    snprintf(error->message, sizeof error->message, "cannot %s %.300s: %s", verb, name,
             why ?: strerror(-cause));
    return cause;
}

typedef struct {
    struct archive *archive;
    struct archive_entry_linkresolver *hard_links;
    TreeChooser choose; /* may be NULL */
    TreeSink sink;
    void *context;
    int failure;     /* once set, nothing more is sent, so a failed archive has no end marker */
    const char *why; /* the cause of a failure, if the errno is not specific enough */
    char name[PATH_MAX];
    char buffer[CHUNK_SIZE];
} Packer;

static la_ssize_t send_block(struct archive *archive, void *context, const void *data,
                             size_t length)
{
    Packer *packer = context;

    (void)archive;
    packer->failure = packer->failure ?: packer->sink(data, length, packer->context);
    return packer->failure ? -1 : (la_ssize_t)length;
}

/* Returns how many bytes of contents must follow: none for a second link to the same file. */
static int64_t pack_header(Packer *packer, const struct stat *status, const char *target)
{
    auto_entry struct archive_entry *entry = archive_entry_new();
    struct archive_entry *unused = NULL;

    if (!entry)
        return -ENOMEM;
    archive_entry_copy_stat(entry, status);
    archive_entry_copy_pathname(entry, packer->name);
    archive_entry_copy_symlink(entry, target);
    archive_entry_linkify(packer->hard_links, &entry, &unused);
    if (archive_write_header(packer->archive, entry) < ARCHIVE_WARN)
        return packer->failure ?: -EIO;
    return S_ISREG(status->st_mode) && !archive_entry_hardlink(entry) ? status->st_size : 0;
}

static int pack_data(Packer *packer, const void *data, size_t length)
{
    return archive_write_data(packer->archive, data, length) < 0 ? packer->failure ?: -EIO : 0;
}

/* Reads FD to its end into *DATA, which the caller frees, and returns the length. */
static ssize_t read_all(int fd, char **data)
{
    for (size_t length = 0, room = 0;;) {
        if (length == room) {
            char *larger = realloc(*data, room = 2 * (room ?: CHUNK_SIZE));
            if (!larger)
                return -ENOMEM;
            *data = larger;
        }

        ssize_t count = read(fd, *data + length, room - length);
        if (count <= 0)
            return count < 0 ? -errno : (ssize_t)length;
        if ((length += count) >= LARGEST_SIZELESS_FILE)
            return -EFBIG;
    }
}

/* Files in /proc report a size of 0 and those in /sys a whole page, so the size comes from
 * reading. */
static int pack_small_file(Packer *packer, int fd, struct stat status)
{
    auto_free char *data = NULL;

    if ((status.st_size = read_all(fd, &data)) < 0)
        return status.st_size;

    int64_t length = pack_header(packer, &status, NULL);
    return length > 0 ? pack_data(packer, data, length) : length;
}

/* Returns how many bytes short the file was. libarchive pads it with zeros. */
static int64_t pack_large_file(Packer *packer, int fd, const struct stat *status)
{
    int64_t left = pack_header(packer, status, NULL);

    while (left > 0) {
        ssize_t count = read(fd, packer->buffer, left < CHUNK_SIZE ? left : CHUNK_SIZE);
        if (count <= 0)
            return count < 0 ? -errno : left;

        int result = pack_data(packer, packer->buffer, count);
        if (result < 0)
            return result;
        left -= count;
    }
    return left;
}

/* A file that shrinks meanwhile is packed again, since a later entry replaces an earlier one. */
static int pack_file(Packer *packer, int fd, struct stat status)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int64_t lacking = status.st_size <= CHUNK_SIZE ? pack_small_file(packer, fd, status)
                                                       : pack_large_file(packer, fd, &status);
        struct stat now;

        if (lacking <= 0)
            return lacking;
        if (fstat(fd, &now) < 0 || lseek(fd, 0, SEEK_SET) < 0)
            return -errno;
        /* If the size has not changed, it was never the real size. */
        status.st_size = now.st_size == status.st_size ? 0 : now.st_size;
        status.st_nlink = 1; /* otherwise the entry would be a link to itself */
    }
    packer->why = "it keeps shrinking while it is read";
    return -EAGAIN;
}

static int pack_symlink(Packer *packer, int parent, const char *leaf, const struct stat *status)
{
    ssize_t length = readlinkat(parent, leaf, packer->buffer, CHUNK_SIZE - 1);

    if (length < 0)
        return -errno;
    packer->buffer[length] = '\0';
    return pack_header(packer, status, packer->buffer);
}

static int pack_node(Packer *packer, int parent, const char *leaf, bool follow);

/* After a failure the packer's name stays that of the file at fault. */
static int pack_child(Packer *packer, int directory, const char *leaf)
{
    size_t length = strlen(packer->name);
    size_t room = sizeof packer->name - length;

    if ((size_t)snprintf(packer->name + length, room, "/%s", leaf) >= room)
        return -ENAMETOOLONG;

    int result = pack_node(packer, directory, leaf, false);
    if (result < 0 && (result != -ENOENT || packer->failure))
        return result;
    packer->name[length] = '\0';
    return 0;
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* If STATUS is NULL, packs only the directory's contents. */
static int pack_directory(Packer *packer, int fd, const struct stat *status)
{
    auto_free struct dirent **children = NULL;
    int count = scandirat(fd, ".", &children, is_child, alphasort);
    int result = count < 0 ? -errno : status ? pack_header(packer, status, NULL) : 0;

    for (int i = 0; i < count; i++) {
        result = result ?: pack_child(packer, fd, children[i]->d_name);
        free(children[i]);
    }
    return result;
}

static int pack_node(Packer *packer, int parent, const char *leaf, bool follow)
{
    struct stat status;

    if (fstatat(parent, leaf, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;

    TreeChoice choice =
        packer->choose ? packer->choose(packer->name, &status, packer->context) : TREE_TAKE;
    if (choice == TREE_SKIP || (choice == TREE_ENTER && !S_ISDIR(status.st_mode)))
        return 0;
    if (S_ISLNK(status.st_mode))
        return pack_symlink(packer, parent, leaf, &status);
    if (S_ISFIFO(status.st_mode))
        return pack_header(packer, &status, NULL);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return follow ? -EINVAL : 0;

    auto_fd int fd =
        openat(parent, leaf, O_RDONLY | O_NONBLOCK | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return pack_directory(packer, fd, choice == TREE_TAKE ? &status : NULL);
    return pack_file(packer, fd, status);
}

static int pack_archive(Packer *packer, const char *path)
{
    if (!packer->archive || !packer->hard_links)
        return -ENOMEM;
    archive_entry_linkresolver_set_strategy(packer->hard_links, ARCHIVE_FORMAT_TAR_GNUTAR);
    archive_write_set_format_gnutar(packer->archive);
    archive_write_set_bytes_per_block(packer->archive, CHUNK_SIZE);
    archive_write_set_bytes_in_last_block(packer->archive, 1);
    if (archive_write_open(packer->archive, packer, NULL, send_block, NULL) != ARCHIVE_OK)
        return -ENOMEM;

    int result = pack_node(packer, AT_FDCWD, path, true);
    packer->failure = packer->failure ?: result;
    archive_write_close(packer->archive);
    return packer->failure;
}

int tree_pack(const char *path, const char *name, TreeSink sink, void *context, TreeError *error)
{
    return tree_pack_chosen(path, name, NULL, sink, context, error);
}

int tree_pack_chosen(const char *path, const char *name, TreeChooser choose, TreeSink sink,
                     void *context, TreeError *error)
{
    auto_free Packer *packer = calloc(1, sizeof *packer);

    if (!packer)
        return describe(error, -ENOMEM, "pack", path, NULL);
    if ((size_t)snprintf(packer->name, sizeof packer->name, "%s", name) >= sizeof packer->name)
        return describe(error, -ENAMETOOLONG, "pack", name, NULL);
    packer->archive = archive_write_new();
    packer->hard_links = archive_entry_linkresolver_new();
    packer->choose = choose;
    packer->sink = sink;
    packer->context = context;

    int result = pack_archive(packer, path);
    archive_entry_linkresolver_free(packer->hard_links);
    archive_write_free(packer->archive);
    if (result < 0)
        describe(error, result, "pack", strcmp(packer->name, name) ? packer->name : path,
                 packer->why);
    return result;
}

/* A directory gets its mode and time last, as it must stay writable while it is being filled. */
typedef struct Directory {
    struct Directory *earlier;
    mode_t mode;
    struct timespec modified;
    char name[];
} Directory;

typedef struct {
    struct archive *archive;
    int root;
    TreeSource source;
    void *context;
    int source_failure;
    const char *why; /* the cause of a failure, if the errno is not specific enough */
    Directory *directories;
    char only[PATH_MAX]; /* this and the next two are as clean_name() leaves them */
    char name[PATH_MAX];
    char linked_name[PATH_MAX];
} Unpacker;

static int refuse(Unpacker *unpacker, const char *why)
{
    unpacker->why = why;
    return -EINVAL;
}

static int unreadable(Unpacker *unpacker)
{
    return unpacker->source_failure
               ?: refuse(unpacker, archive_error_string(unpacker->archive) ?: "damaged archive");
}

static la_ssize_t receive_block(struct archive *archive, void *context, const void **data)
{
    Unpacker *unpacker = context;
    ssize_t count = unpacker->source(data, unpacker->context);

    (void)archive;
    if (count < 0)
        unpacker->source_failure = count;
    return count < 0 ? ARCHIVE_FATAL : count;
}

/* Copies NAME to CLEAN without empty parts and dots. The destination itself becomes "". */
static int clean_name(Unpacker *unpacker, const char *name, char clean[PATH_MAX])
{
    char *end = clean;

    if (strlen(name) >= PATH_MAX)
        return -ENAMETOOLONG;
    if (*name == '/')
        return refuse(unpacker, "an absolute name leads outside the destination");
    for (size_t length; *name; name += length + strspn(name + length, "/")) {
        length = strcspn(name, "/");
        if (length == 2 && strncmp(name, "..", 2) == 0)
            return refuse(unpacker, "a name with \"..\" may lead outside the destination");
        if (length == 1 && *name == '.')
            continue;
        if (end != clean)
            *end++ = '/';
        end = mempcpy(end, name, length);
    }
    *end = '\0';
    return 0;
}

static int admit_name(Unpacker *unpacker, const char *name, char clean[PATH_MAX])
{
    size_t length = strlen(unpacker->only);
    int result = clean_name(unpacker, name, clean);

    if (result < 0 || length == 0)
        return result;
    if (strncmp(clean, unpacker->only, length) != 0 || (clean[length] && clean[length] != '/'))
        return refuse(unpacker, "it is not part of what was asked for");
    return 0;
}

static int open_beneath(int root, const char *name, int flags)
{
    struct open_how how = {
        .flags = flags | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    int fd = syscall(SYS_openat2, root, name, &how, sizeof how);

    return fd < 0 ? -errno : fd;
}

/* Archives may omit the entries of directories. This modifies NAME. */
static int make_directories(int root, char *name)
{
    auto_fd int fd = open_beneath(root, ".", O_PATH);

    for (const char *part; fd >= 0 && (part = strsep(&name, "/"));) {
        auto_fd int parent = steal_fd(&fd);
        if (mkdirat(parent, part, 0755) < 0 && errno != EEXIST)
            return -errno;
        fd = open_beneath(parent, part, O_PATH);
    }
    return steal_fd(&fd);
}

static int open_parent(Unpacker *unpacker, const char *name, bool make)
{
    const char *slash = strrchr(name, '/');
    auto_free char *parent = slash ? strndup(name, slash - name) : strdup(".");
    int fd = parent ? open_beneath(unpacker->root, parent, O_PATH) : -ENOMEM;

    if (fd == -ENOENT && make)
        fd = make_directories(unpacker->root, parent);
    return fd == -ELOOP ? refuse(unpacker, "its path leads through a symlink") : fd;
}

static struct timespec modified_time(struct archive_entry *entry)
{
    return (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
}

static int set_attributes(int fd, mode_t mode, struct timespec modified)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, modified};

    return fchmod(fd, mode & KEPT_MODE_BITS) < 0 || futimens(fd, times) < 0 ? -errno : 0;
}

static int unpack_directory(Unpacker *unpacker, struct archive_entry *entry, int parent,
                            const char *leaf)
{
    struct stat status;

    if (mkdirat(parent, leaf, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    auto_fd int fd = open_beneath(parent, leaf, O_RDONLY);
    if (fd < 0)
        return fd == -ELOOP ? -ENOTDIR : fd;
    if (fstat(fd, &status) == 0 && !(status.st_mode & S_IWUSR))
        fchmod(fd, status.st_mode | S_IRWXU);

    size_t size = strlen(unpacker->name) + 1;
    Directory *directory = malloc(sizeof *directory + size);
    if (!directory)
        return -ENOMEM;
    *directory =
        (Directory){unpacker->directories, archive_entry_perm(entry), modified_time(entry)};
    memcpy(directory->name, unpacker->name, size);
    unpacker->directories = directory;
    return 0;
}

static int unpack_contents(Unpacker *unpacker, int fd, int64_t size)
{
    const void *block;
    size_t length;
    la_int64_t offset;
    int64_t end = 0;
    int status;

    while ((status = archive_read_data_block(unpacker->archive, &block, &length, &offset)) ==
           ARCHIVE_OK) {
        for (size_t done = 0; done < length;) {
            ssize_t count = pwrite(fd, (const char *)block + done, length - done, offset + done);
            if (count < 0)
                return -errno;
            done += count;
            end = offset + done;
        }
    }
    if (status != ARCHIVE_EOF)
        return unreadable(unpacker);
    /* A sparse file may end in a hole. */
    return end < size && ftruncate(fd, size) < 0 ? -errno : 0;
}

static int unpack_file(Unpacker *unpacker, struct archive_entry *entry, int parent,
                       const char *leaf)
{
    auto_fd int fd = openat(parent, leaf, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    return unpack_contents(unpacker, fd, archive_entry_size(entry))
               ?: set_attributes(fd, archive_entry_perm(entry), modified_time(entry));
}

static int unpack_symlink(Unpacker *unpacker, struct archive_entry *entry, int parent,
                          const char *leaf)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, modified_time(entry)};
    const char *target = archive_entry_symlink(entry);

    if (!target)
        return refuse(unpacker, "the symlink has no target");
    if (symlinkat(target, parent, leaf) < 0)
        return -errno;
    return utimensat(parent, leaf, times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

static int unpack_fifo(Unpacker *unpacker, struct archive_entry *entry, int parent,
                       const char *leaf)
{
    (void)unpacker;
    if (mkfifoat(parent, leaf, 0600) < 0)
        return -errno;

    auto_fd int fd = openat(parent, leaf, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -errno : set_attributes(fd, archive_entry_perm(entry), modified_time(entry));
}

/* An existing file is unlinked and never written to, because it may be a link to somewhere else. */
static int remove_existing(int parent, const char *leaf)
{
    return unlinkat(parent, leaf, 0) < 0 && errno != ENOENT ? -errno : 0;
}

static int unpack_hard_link(Unpacker *unpacker, const char *target, int parent, const char *leaf)
{
    int result = admit_name(unpacker, target, unpacker->linked_name);

    if (result < 0 || strcmp(unpacker->linked_name, unpacker->name) == 0)
        return result;

    auto_fd int linked_parent = open_parent(unpacker, unpacker->linked_name, false);
    if (linked_parent < 0)
        return linked_parent;
    if ((result = remove_existing(parent, leaf)) < 0)
        return result;
    return linkat(linked_parent, basename(unpacker->linked_name), parent, leaf, 0) < 0 ? -errno : 0;
}

static int unpack_entry(Unpacker *unpacker, struct archive_entry *entry, const char *name)
{
    int result = admit_name(unpacker, name, unpacker->name);

    if (result < 0)
        return result;
    if (!*unpacker->name)
        return archive_entry_filetype(entry) == AE_IFDIR ? 0 : -EISDIR;

    const char *leaf = basename(unpacker->name);
    auto_fd int parent = open_parent(unpacker, unpacker->name, true);
    if (parent < 0)
        return parent;
    if (archive_entry_hardlink(entry))
        return unpack_hard_link(unpacker, archive_entry_hardlink(entry), parent, leaf);

    switch (archive_entry_filetype(entry)) {
    case AE_IFDIR:
        return unpack_directory(unpacker, entry, parent, leaf);
    case AE_IFREG:
        return remove_existing(parent, leaf) ?: unpack_file(unpacker, entry, parent, leaf);
    case AE_IFLNK:
        return remove_existing(parent, leaf) ?: unpack_symlink(unpacker, entry, parent, leaf);
    case AE_IFIFO:
        return remove_existing(parent, leaf) ?: unpack_fifo(unpacker, entry, parent, leaf);
    default:
        return refuse(unpacker, "it is a device");
    }
}

/* libarchive treats a truncation between two entries as the end. A real end has a marker, which it
 * consumes. */
static int check_end(Unpacker *unpacker)
{
    const void *padding;
    ssize_t count;

    if (unpacker->source_failure)
        return unpacker->source_failure;
    if (archive_filter_bytes(unpacker->archive, 0) ==
        archive_read_header_position(unpacker->archive))
        return refuse(unpacker, "it is truncated");
    while ((count = unpacker->source(&padding, unpacker->context)) > 0)
        continue;
    return count;
}

/* On failure, FAILED_NAME is pointed at the name of the entry at fault, if there is one. */
static int unpack_entries(Unpacker *unpacker, const char **failed_name)
{
    struct archive_entry *entry;
    int status;

    archive_read_support_format_tar(unpacker->archive);
    if (archive_read_open(unpacker->archive, unpacker, NULL, receive_block, NULL) != ARCHIVE_OK)
        return unreadable(unpacker);

    /* A pax name that the locale cannot encode causes a warning, and arrives as its raw bytes. */
    while ((status = archive_read_next_header(unpacker->archive, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        const char *name = archive_entry_pathname(entry);
        if (!name)
            return refuse(unpacker, "an entry has no name");

        int result = unpack_entry(unpacker, entry, name);
        if (result < 0) {
            *failed_name = name;
            return result;
        }
    }
    return status == ARCHIVE_EOF ? check_end(unpacker) : unreadable(unpacker);
}

/* Children go before their parents. A directory that belongs to another user stays as it was. */
static void finish_directories(Unpacker *unpacker)
{
    while (unpacker->directories) {
        auto_free Directory *directory = unpacker->directories;
        auto_fd int fd = open_beneath(unpacker->root, directory->name, O_RDONLY);

        if (fd >= 0)
            set_attributes(fd, directory->mode, directory->modified);
        unpacker->directories = directory->earlier;
    }
}

int tree_unpack(int directory_fd, const char *only, TreeSource source, void *context,
                TreeError *error)
{
    const char *failed_name = "the archive";
    auto_free Unpacker *unpacker = calloc(1, sizeof *unpacker);

    if (!unpacker || !(unpacker->archive = archive_read_new()))
        return describe(error, -ENOMEM, "unpack", failed_name, NULL);
    unpacker->root = directory_fd;
    unpacker->source = source;
    unpacker->context = context;

    int result =
        clean_name(unpacker, only ?: "", unpacker->only) ?: unpack_entries(unpacker, &failed_name);
    if (result < 0)
        describe(error, result, "unpack", failed_name, unpacker->why);
    finish_directories(unpacker);
    archive_read_free(unpacker->archive);
    return result;
}
