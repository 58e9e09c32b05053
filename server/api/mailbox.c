#include "server/api/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

void mailbox_open(Mailbox *mailbox) {
    mailbox->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    pthread_mutex_init(&mailbox->lock, NULL);
    TAILQ_INIT(&mailbox->letters);
}

void mailbox_close(Mailbox *mailbox) {
    close(mailbox->bell);
    pthread_mutex_destroy(&mailbox->lock);
}

// It rings under the lock, because once the letter has been taken the mailbox may be gone.
void mailbox_post(Mailbox *mailbox, Letter *letter, bool is_done) {
    pthread_mutex_lock(&mailbox->lock);
    if (TAILQ_EMPTY(&mailbox->letters))
        eventfd_write(mailbox->bell, 1);
    letter->is_done |= is_done;
    if (!letter->is_posted)
        TAILQ_INSERT_TAIL(&mailbox->letters, letter, link);
    letter->is_posted = true;
    pthread_mutex_unlock(&mailbox->lock);
}

static void remove_letter(Mailbox *mailbox, Letter *letter) {
    TAILQ_REMOVE(&mailbox->letters, letter, link);
    letter->is_posted = letter->is_done = false;
}

void mailbox_withdraw(Mailbox *mailbox, Letter *letter) {
    pthread_mutex_lock(&mailbox->lock);
    if (letter->is_posted)
        remove_letter(mailbox, letter);
    pthread_mutex_unlock(&mailbox->lock);
}

Letter *mailbox_take(Mailbox *mailbox, bool *is_done) {
    pthread_mutex_lock(&mailbox->lock);
    Letter *letter = TAILQ_FIRST(&mailbox->letters);
    if (letter) {
        *is_done = letter->is_done;
        remove_letter(mailbox, letter);
    } else {
        eventfd_read(mailbox->bell, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&mailbox->lock);
    return letter;
}
