/* Serves C or C++ kernels to `opconform check exec:PROGRAM`, over version 2 of its protocol.
 *
 * Include it in the file that has main(), and return oc_serve(...) from there.
 * A kernel may print: its output goes to standard error, and is shown if it crashes.
 */
#ifndef OPCONFORM_H
#define OPCONFORM_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OC_MAX_RANK = 8, OC_MAX_MORE = 6, OC_MAX_FIELDS = 96, OC_MAX_LINE = 4096 };
/* OC_PAGE is a multiple of every system's page size. */
enum { OC_ALIGNMENT = 64, OC_PAGE = 65536 };

/* Element (i, j, ...) is at data + (i * strides[0] + j * strides[1] + ...) * item_size.
 * A stride may be 0 or negative. `data` is NULL where the operator has no such array. */
typedef struct {
    char *data;
    const char *name, *dtype;
    int64_t item_size;
    int rank;
    int64_t shape[OC_MAX_RANK];
    int64_t strides[OC_MAX_RANK];
    char *buffer; /* the guarded buffer that the view lies in, and its size */
    size_t bytes;
    char *block_, *fence_; /* the allocation, and any unreadable page in it */
} oc_array;

typedef struct {
    const char *op;
    const char *dtype;
    int64_t item_size;
    oc_array x;   /* the input, or the incoming gradient */
    oc_array out; /* the destination; fill_ has none, and writes to x */
    int arrays;   /* the further operands and destinations, which oc_more finds by name */
    oc_array more[OC_MAX_MORE];
    int fields;
    const char *names[OC_MAX_FIELDS];
    const char *values[OC_MAX_FIELDS];
} oc_call;

typedef struct {
    const char *status;
    const char *reason;
} oc_result;

static inline oc_result oc_result_of(const char *status, const char *reason) {
    oc_result result = {status, reason};
    return result;
}
static inline oc_result oc_ok(void) { return oc_result_of("ok", NULL); }
/* The call has no meaning, and PyTorch refuses it too. */
static inline oc_result oc_refused(const char *why) { return oc_result_of("refused", why); }
/* The call is fine, but this kernel does not do it. */
static inline oc_result oc_unsupported(const char *why) { return oc_result_of("unsupported", why); }

/* A field's text, or NULL if the call has no such field. */
static inline const char *oc_text(const oc_call *call, const char *name) {
    for (int i = 0; i < call->fields; i++)
        if (!strcmp(call->names[i], name)) return call->values[i];
    return NULL;
}

static inline int oc_is(const oc_call *call, const char *name, const char *value) {
    const char *text = oc_text(call, name);
    return text && !strcmp(text, value);
}

/* The text from entry `index` of a comma-separated field onward, or NULL past its end. */
static inline const char *oc_entry(const oc_call *call, const char *name, int index) {
    const char *text = oc_text(call, name);
    for (; text && index > 0; index--)
        if ((text = strchr(text, ','))) text++;
    return text && *text ? text : NULL;
}

/* Entry `index` of a field, or 0 if there is none. */
static inline int64_t oc_int(const oc_call *call, const char *name, int index) {
    const char *text = oc_entry(call, name, index);
    return text ? strtoll(text, NULL, 10) : 0;
}
static inline double oc_real(const oc_call *call, const char *name, int index) {
    const char *text = oc_entry(call, name, index);
    return text ? strtod(text, NULL) : 0;
}

/* A further array, such as "grid" or "indices", or NULL if the call has none of that name. */
static inline const oc_array *oc_more(const oc_call *call, const char *name) {
    for (int i = 0; i < call->arrays; i++)
        if (!strcmp(call->more[i].name, name)) return &call->more[i];
    return NULL;
}

/* The element at i * strides[0] + j * strides[1] + ... */
static inline char *oc_at(const oc_array *array, int64_t offset) {
    return array->data + offset * array->item_size;
}

static inline int64_t oc_elements(const oc_array *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) count *= array->shape[axis];
    return count;
}

static inline void oc_die_(const char *why) {
    fprintf(stderr, "opconform.h: %s\n", why);
    exit(2);
}

/* Each dtype but bool has its width in bits in its name. */
static inline int64_t oc_item_size_(const char *dtype) {
    const char *bits = strpbrk(dtype, "123456789");
    return bits ? atoi(bits) / 8 : 1;
}

static inline void oc_parse_(char *line, oc_call *call) {
    memset(call, 0, sizeof *call);
    if (!strchr(line, '\n') || !(call->op = strtok(line, " \n"))) oc_die_("bad request line");
    for (char *word; (word = strtok(NULL, " \n")); call->fields++) {
        char *equals = strchr(word, '=');
        if (!equals || call->fields == OC_MAX_FIELDS) oc_die_("bad request field");
        *equals = '\0';
        call->names[call->fields] = word;
        call->values[call->fields] = equals + 1;
    }
    if (!(call->dtype = oc_text(call, "dtype"))) oc_die_("request without a dtype");
    call->item_size = oc_item_size_(call->dtype);
}

static inline const char *oc_join_(char *room, const char *array, const char *part) {
    return strcat(strcpy(room, array), part);
}

static inline char *oc_round_up_(char *address, size_t step) {
    return address + (step - (uintptr_t)address % step) % step;
}

/* A fence is an unreadable page at the "start" or the "end" of the buffer. There, even a read
 * whose value is discarded faults. */
static inline void oc_allocate_(oc_array *array, const char *fence) {
    array->block_ = (char *)malloc(array->bytes + (fence ? 2 * OC_PAGE : OC_ALIGNMENT));
    if (!array->block_) oc_die_("out of memory");
    if (!fence) {
        array->buffer = oc_round_up_(array->block_, OC_ALIGNMENT);
        return;
    }
    int at_end = !strcmp(fence, "end");
    array->fence_ = oc_round_up_(array->block_ + (at_end ? array->bytes : 0), OC_PAGE);
    array->buffer = at_end ? array->fence_ - array->bytes : array->fence_ + OC_PAGE;
    if (mprotect(array->fence_, OC_PAGE, PROT_NONE)) oc_die_("cannot make a page unreadable");
}

static inline void oc_release_(oc_array *array) {
    if (array->fence_ && mprotect(array->fence_, OC_PAGE, PROT_READ | PROT_WRITE))
        oc_die_("cannot make a page readable again");
    free(array->block_);
}

/* Returns the size of its buffer, or 0 if the call has no such array. */
static inline size_t oc_receive_(const oc_call *call, const char *name, oc_array *array) {
    char key[OC_MAX_LINE + 16];
    array->name = name;
    if (!oc_text(call, oc_join_(key, name, ".bytes"))) return 0;
    array->bytes = (size_t)oc_int(call, key, 0);
    if (!(array->dtype = oc_text(call, oc_join_(key, name, ".dtype")))) array->dtype = call->dtype;
    array->item_size = oc_item_size_(array->dtype);
    oc_allocate_(array, oc_text(call, oc_join_(key, name, ".fence")));
    if (fread(array->buffer, 1, array->bytes, stdin) != array->bytes) oc_die_("short request");
    int64_t offset = oc_int(call, oc_join_(key, name, ".offset"), 0);
    array->data = array->buffer + offset * array->item_size;
    for (; oc_entry(call, oc_join_(key, name, ".shape"), array->rank); array->rank++) {
        if (array->rank == OC_MAX_RANK) oc_die_("too many axes");
        array->shape[array->rank] = oc_int(call, key, array->rank);
        array->strides[array->rank] = oc_int(call, oc_join_(key, name, ".strides"), array->rank);
    }
    return array->bytes;
}

static inline void oc_send_(int channel, const char *bytes, size_t count) {
    while (count) {
        ssize_t sent = write(channel, bytes, count);
        if (sent <= 0) oc_die_("cannot write the reply");
        bytes += sent;
        count -= (size_t)sent;
    }
}

/* Sends one line, cut at its first newline and to a length that the protocol allows. */
static inline void oc_say_(int channel, const char *first, const char *second) {
    char line[OC_MAX_LINE];
    snprintf(line, sizeof line - 1, "%.1000s %.1000s", first, second);
    size_t length = strcspn(line, "\n");
    line[length] = '\n';
    oc_send_(channel, line, length + 1);
}

static inline int oc_lists_(const char *list, const char *word) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && !strncmp(list, word, length)) return 1;
    }
    return 0;
}

/* Answers calls until standard input ends. `operators` is a list such as "interpolate,pad",
 * and `about` names the kernels and their version in reports. */
static inline int oc_serve(const char *operators, const char *about,
                           oc_result (*kernel)(const oc_call *)) {
    char line[OC_MAX_LINE];
    int channel = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    if (isatty(STDIN_FILENO) || !fgets(line, sizeof line, stdin) ||
        (strcmp(line, "opconform 1\n") && strcmp(line, "opconform 2\n")))
        oc_die_("run this program with: opconform check exec:PROGRAM");
    snprintf(line, sizeof line, "serves 1,2 %s", operators);
    oc_say_(channel, line, about);
    while (fgets(line, sizeof line, stdin)) {
        oc_call call;
        oc_parse_(line, &call);
        oc_array *arrays[2 + OC_MAX_MORE] = {&call.x, &call.out};
        size_t bytes = oc_receive_(&call, "x", &call.x);
        bytes += oc_receive_(&call, "out", &call.out);
        char more[OC_MAX_LINE] = "";
        if (oc_text(&call, "more")) strcpy(more, oc_text(&call, "more"));
        for (char *name = strtok(more, ","); name; name = strtok(NULL, ","), call.arrays++) {
            if (call.arrays == OC_MAX_MORE) oc_die_("too many arrays");
            arrays[2 + call.arrays] = &call.more[call.arrays];
            bytes += oc_receive_(&call, name, &call.more[call.arrays]);
        }
        oc_result result =
            oc_lists_(operators, call.op) ? kernel(&call) : oc_unsupported("not offered");
        if (!strcmp(result.status, "ok")) {
            snprintf(line, sizeof line, "%zu", bytes);
            oc_say_(channel, "ok", line);
            for (int i = 0; i < 2 + call.arrays; i++)
                oc_send_(channel, arrays[i]->buffer, arrays[i]->bytes);
            oc_say_(channel, "opconform", "end");
        } else {
            oc_say_(channel, result.status, result.reason ? result.reason : "");
        }
        for (int i = 0; i < 2 + call.arrays; i++) oc_release_(arrays[i]);
    }
    return 0;
}

#endif
