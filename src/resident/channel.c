// Frames and descriptors over a local socket, with no wait that can last for ever.
#include "internal.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WATCH_INTERVAL_MS = 100, RECEIVE_SIZE = 64 * 1024 };

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Control;

void channel_close(Channel *channel) {
    if (channel->socket >= 0)
        close(channel->socket);
    if (channel->file >= 0)
        close(channel->file);
    channel->socket = channel->file = -1;
}

static void close_at_end(void *channel) {
    channel_close(channel);
}

Channel *channel_new(Arena *arena, int socket) {
    Channel *channel = NEW(arena, Channel);
    *channel = (Channel){.socket = socket, .in = text_new(arena), .file = -1};
    arena_defer(arena, close_at_end, channel);
    return channel;
}

pid_t trusted_peer(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid
                                                                                                   : -1;
}

bool process_is_stopped(pid_t pid) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%ld/stat", (long)pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(size, 0)] = '\0';
    const char *after_name = strrchr(text, ')');
    return after_name && (starts_with(after_name, ") T") || starts_with(after_name, ") t"));
}

// Gives the events that came, or 0 if the peer is given up on.
static int await_events(const Channel *channel, short events) {
    struct pollfd waited = {channel->socket, events, 0};
    while (channel->socket >= 0 && poll(&waited, 1, channel->watched ? WATCH_INTERVAL_MS : -1) <= 0)
        if (channel->watched && (process_is_stopped(channel->watched) ||
                                 (channel->deadline_ns && clock_ns() > channel->deadline_ns)))
            return 0;
    return waited.revents;
}

// A peer waits for an answer after each descriptor that it sends, so only one can be on its way.
static bool receive_some(Channel *channel) {
    text_drop_front(channel->in, channel->taken);
    channel->taken = 0;
    Control control;
    struct iovec room = {text_reserve(channel->in, RECEIVE_SIZE), 0};
    room.iov_len = channel->in->capacity - channel->in->size - 1;
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(channel->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    channel->in->size += (size_t)got;
    if (message.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS) {
        if (channel->file >= 0)
            close(channel->file);
        memcpy(&channel->file, CMSG_DATA(&control.header), sizeof(int));
    }
    return !(message.msg_flags & MSG_CTRUNC);
}

bool channel_take(Channel *channel, Frame *frame) {
    if (channel->taken == channel->in->size)
        return false;
    Blob rest = {.data = (const uint8_t *)channel->in->data + channel->taken,
                 .size = channel->in->size - channel->taken};
    bool is_whole = frame_take(&rest, frame);
    channel->taken = channel->in->size - rest.size;
    return is_whole;
}

bool channel_receive(Channel *channel, Frame *frame) {
    while (!channel_take(channel, frame))
        if (!await_events(channel, POLLIN) || !receive_some(channel))
            return false;
    return true;
}

static ssize_t send_some(int socket, const void *data, size_t size, int file) {
    Control control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size},
                             .msg_iovlen = 1,
                             .msg_control = file >= 0 ? &control : NULL,
                             .msg_controllen = file >= 0 ? sizeof control : 0};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool take_input(Channel *channel) {
    bool is_open = receive_some(channel);
    channel->on_input(channel->context);
    return is_open;
}

bool channel_send(Channel *channel, const void *data, size_t size, int file) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send_some(channel->socket, (const char *)data + done, size - done, done ? -1 : file);
        done += (size_t)MAX(sent, 0);
        if (sent >= 0)
            continue;
        // A peer that has closed its end may have said why, so that is read first.
        if (errno != EAGAIN && errno != EINTR &&
            ((errno != EPIPE && errno != ECONNRESET) || !channel->on_input))
            return false;
        int events = await_events(channel, channel->on_input ? POLLOUT | POLLIN : POLLOUT);
        if (!events || (channel->on_input && events != POLLOUT && !take_input(channel)))
            return false;
    }
    return true;
}
