#include "job/asker.h"

#include "util/io.h"
#include "util/message.h"

static question_handler *current;
static void *current_owner;

void question_set_asker(question_handler *ask, void *owner)
{
    current = ask;
    current_owner = owner;
}

bool question_has_asker(void)
{
    return current != NULL;
}

void question_deliver(const struct destination *destination, int socket)
{
    if (current)
        current(current_owner, destination, socket);
    else
        close_fd(&socket);
}

void question_answer(int *socket, enum answer answer)
{
    /* This fails if the question has been withdrawn. */
    (void)message_send(*socket, answer, NULL, 0, NULL, 0);
    close_fd(socket);
}
