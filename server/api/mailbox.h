// How other threads tell a transport's thread that a call has news.
#ifndef OFFRAMP_SERVER_API_MAILBOX_H
#define OFFRAMP_SERVER_API_MAILBOX_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

typedef struct Letter {
    void *about;
    bool is_posted, is_done;
    TAILQ_ENTRY(Letter) link;
} Letter;

typedef struct {
    int bell; // An eventfd. Once it is readable, take letters until there is none.
    pthread_mutex_t lock;
    TAILQ_HEAD(, Letter) letters;
} Mailbox;

// On failure the bell is -1.
void mailbox_open(Mailbox *mailbox);
void mailbox_close(Mailbox *mailbox);

// A letter that is posted again before it is taken is there once, and is done if either posting said so.
void mailbox_post(Mailbox *mailbox, Letter *letter, bool is_done);
void mailbox_withdraw(Mailbox *mailbox, Letter *letter);

// The oldest letter, or NULL.
Letter *mailbox_take(Mailbox *mailbox, bool *is_done);

#endif
