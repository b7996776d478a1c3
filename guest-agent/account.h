/* Users and groups, from the guest's /etc/passwd and /etc/group. A static program has no NSS. */
#pragma once

#include "guest-agent/failure.h"

#include <stddef.h>
#include <sys/types.h>

enum {
    ACCOUNT_NAME_SIZE = 256
};

typedef struct {
    char *name, *home, *shell;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
} Account;

/* USER is a name or number, then optionally ":" and a group. Root and numbers need no entry.
 * ACCOUNT starts zeroed, and must be cleared whatever the result. */
int account_find(const char *user, Account *account, Failure *failure);
void account_clear(Account *account);

/* Gives the calling thread, and no other, the account's file permissions. */
int account_assume(const Account *account);

/* Gives the thread root's rights again. */
int account_drop(void);

/* Call this after account_assume(). The thread then bypasses file permissions, but new files still
 * belong to the account. */
int account_override_permissions(void);

/* Switches the calling task to the account permanently. It is safe in a child that shares the
 * agent's memory. */
int account_become(const Account *account);

/* The name of an id, or else its number. */
void account_user_name(uid_t uid, char name[ACCOUNT_NAME_SIZE]);
void account_group_name(gid_t gid, char name[ACCOUNT_NAME_SIZE]);
