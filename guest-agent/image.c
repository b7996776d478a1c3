#include "guest-agent/image.h"

#include "common/scope.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum {
    SUPERBLOCK_OFFSET = 1024,
    BLOCK_BYTES = 4096,
};

/* The size of the file system at OFFSET, or 0 if there is none. */
static off_t size_at(int image, off_t offset)
{
    struct {
        uint32_t magic, unread[8], blocks;
    } superblock;

    if (pread(image, &superblock, sizeof superblock, offset + SUPERBLOCK_OFFSET) !=
            sizeof superblock ||
        le32toh(superblock.magic) != EROFS_SUPER_MAGIC_V1)
        return 0;
    return (off_t)le32toh(superblock.blocks) * BLOCK_BYTES;
}

static int mount_erofs(const char *source, const char *target)
{
    return mount(source, target, "erofs", MS_RDONLY, NULL) < 0 ? -errno : 0;
}

/* Direct I/O, or the guest would cache each page twice. */
static int mount_part(int image, off_t offset, off_t size, const char *target)
{
    struct loop_config config = {
        .fd = image,
        .block_size = BLOCK_BYTES,
        .info = {.lo_offset = offset,
                 .lo_sizelimit = size,
                 .lo_flags = LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO},
    };
    auto_fd int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    char device[32];

    snprintf(device, sizeof device, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));

    auto_fd int loop = open(device, O_RDONLY | O_CLOEXEC);
    return loop < 0 || ioctl(loop, LOOP_CONFIGURE, &config) < 0 ? -errno
                                                                : mount_erofs(device, target);
}

int image_mount_layers(const char *source, const char *directory)
{
    auto_fd int image = open(source, O_RDONLY | O_CLOEXEC);
    int count = 0;

    if (image < 0)
        return -errno;
    /* Read-ahead is disabled, because every guest of the template would keep those pages. */
    posix_fadvise(image, 0, 0, POSIX_FADV_RANDOM);
    mkdir(directory, 0755);
    for (off_t offset = 0, size; (size = size_at(image, offset)) > 0; offset += size) {
        char target[PATH_MAX];

        if (count == IMAGE_MAX_LAYERS)
            return -E2BIG;
        snprintf(target, sizeof target, "%s/%d", directory, count++);
        mkdir(target, 0755);

        int result = offset ? mount_part(image, offset, size, target) : mount_erofs(source, target);
        if (result < 0)
            return result;
    }
    return count ?: -EINVAL;
}

int image_mount_merged(const char *directory, int count, const char *options, const char *target)
{
    auto_free char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return -errno;
    mkdir(target, 0755);

    /* An overlay needs two layers. Without redirect_dir, rename() fails on a lower directory. */
    bool is_overlay = options || count > 1;
    if (is_overlay)
        fprintf(stream, "%s,redirect_dir=on,xino=on,lowerdir=", options ?: "ro");
    while (count-- > 0)
        fprintf(stream, "%s/%d%s", directory, count, count ? ":" : "");
    if (fclose(stream) != 0 || (is_overlay ? mount("overlay", target, "overlay", MS_NOATIME, text)
                                           : mount(text, target, NULL, MS_BIND, NULL)) < 0)
        return -errno;
    return 0;
}
