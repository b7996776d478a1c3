/*
 * From QEMU's docs/interop/qcow2: numbers are big-endian, and each part starts a cluster. They are
 * the header, the table of reference counts, its first block, and the top-level table of the disk's
 * clusters, which is all zeros.
 */
#include "daemon/runtime/vm/qemu/qcow2.h"

#include "common/files.h"
#include "common/scope.h"

#include <endian.h>

#define CLUSTER_BITS 16
#define CLUSTER (1LL << CLUSTER_BITS)

enum {
    COUNT_TABLE_CLUSTER = 1,
    COUNT_BLOCK_CLUSTER,
    TOP_TABLE_CLUSTER,
};

typedef struct {
    char magic[4];
    uint32_t version;
    uint64_t backing_file_offset;
    uint32_t backing_file_size, cluster_bits;
    uint64_t size;
    uint32_t crypt_method, l1_size;
    uint64_t l1_table_offset, refcount_table_offset;
    uint32_t refcount_table_clusters, nb_snapshots;
    uint64_t snapshots_offset, incompatible_features, compatible_features, autoclear_features;
    uint32_t refcount_order, header_length;
} Header;

bool qcow2_create(const char *path, int64_t disk_bytes, GError **error)
{
    int64_t bytes_an_entry = CLUSTER / sizeof(uint64_t) * CLUSTER;
    int64_t entries = (disk_bytes + bytes_an_entry - 1) / bytes_an_entry;
    int64_t length = TOP_TABLE_CLUSTER * CLUSTER + entries * sizeof(uint64_t);
    int64_t clusters = (length + CLUSTER - 1) / CLUSTER;
    Header header = {
        .magic = {'Q', 'F', 'I', '\xfb'},
        .version = htobe32(3),
        .cluster_bits = htobe32(CLUSTER_BITS),
        .size = htobe64(disk_bytes),
        .l1_size = htobe32(entries),
        .l1_table_offset = htobe64(TOP_TABLE_CLUSTER * CLUSTER),
        .refcount_table_offset = htobe64(COUNT_TABLE_CLUSTER * CLUSTER),
        .refcount_table_clusters = htobe32(1),
        .refcount_order = htobe32(4), /* 16 bits each */
        .header_length = htobe32(sizeof header),
    };
    uint64_t block = htobe64(COUNT_BLOCK_CLUSTER * CLUSTER);
    g_autofree uint16_t *counts = g_new(uint16_t, clusters);
    auto_fd int fd = files_create(path, error);

    for (int64_t i = 0; i < clusters; i++)
        counts[i] = htobe16(1);
    return fd >= 0 && files_write_at(fd, &header, sizeof header, 0, error) &&
           files_write_at(fd, &block, sizeof block, COUNT_TABLE_CLUSTER * CLUSTER, error) &&
           files_write_at(fd, counts, clusters * sizeof *counts, COUNT_BLOCK_CLUSTER * CLUSTER,
                          error) &&
           (ftruncate(fd, length) == 0 || fail_errno(error, "cannot size %s", path));
}
