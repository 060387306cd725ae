/* The functions of libhl that take a variable number of arguments, which Rust cannot define, or return malloc's memory. */

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint16_t unit;

typedef struct {
    void *type;
    unit *text;
} text_box;

/* Set by errors.rs before any library is loaded. */
static text_box *(*alloc_text)(int len);
static void *(*fatal_error)(const char *message, const char *file, int line);

void hlift_connect_formatter(text_box *(*alloc)(int), void *(*fatal)(const char *, const char *, int)) {
    alloc_text = alloc;
    fatal_error = fatal;
}

/* Counts every unit, and stores those that fit. */
typedef struct {
    unit *out;
    int room, len;
} sink;

static void put(sink *to, unit value) {
    if (to->len < to->room) to->out[to->len] = value;
    to->len++;
}

static int is_one_of(unit value, const char *set) {
    return value != 0 && value < 128 && strchr(set, value) != NULL;
}

/* Writes one conversion, which starts after its `%`, and returns where it ends. As in HashLink, `%s` takes UTF-16, and
   `l` and `I` mean 64 bits on every system. An unknown conversion is left as it is. */
static const unit *convert(sink *to, const unit *start, va_list *args) {
    const unit *at = start;
    char spec[24] = "%", text[512] = "";
    size_t len = 1;
    int is_wide = 0;
    while (len < sizeof spec - 4 && is_one_of(*at, "-+ #.0123456789")) spec[len++] = (char)*at++;
    for (; is_one_of(*at, "lIz"); at++) is_wide = 1;

    if (*at == 's') {
        const unit *string = va_arg(*args, const unit *);
        if (string == NULL) strcpy(text, "null");
        while (string != NULL && *string != 0) put(to, *string++);
    } else if (is_one_of(*at, "diuxXo")) {
        if (is_wide) spec[len++] = 'l', spec[len++] = 'l';
        spec[len] = (char)*at;
        if (is_wide) snprintf(text, sizeof text, spec, va_arg(*args, long long));
        else snprintf(text, sizeof text, spec, va_arg(*args, int));
    } else if (is_one_of(*at, "feEgG")) {
        spec[len] = (char)*at;
        snprintf(text, sizeof text, spec, va_arg(*args, double));
    } else if (*at == 'p') {
        snprintf(text, sizeof text, "%p", va_arg(*args, void *));
    } else if (*at == 'c') {
        put(to, (unit)va_arg(*args, int));
    } else {
        put(to, '%');
        return *start == '%' ? start + 1 : start;
    }
    for (const char *next = text; *next != 0; next++) put(to, (unit)*next);
    return at + 1;
}

/* Returns the length of the whole text, however much of it fitted. */
static int format_text(unit *out, int size, const unit *format, va_list given) {
    sink to = {out, size - 1, 0};
    va_list args;
    va_copy(args, given);
    while (*format != 0) {
        if (*format == '%') format = convert(&to, format + 1, &args);
        else put(&to, *format++);
    }
    va_end(args);
    if (size > 0) out[to.len < size ? to.len : size - 1] = 0;
    return to.len;
}

int hlift_uvszprintf(unit *out, int size, const unit *format, va_list args) {
    int len = format_text(out, size, format, args);
    return len < size ? len : size > 0 ? size - 1 : 0;
}

int hlift_usprintf(unit *out, int size, const unit *format, ...) {
    va_list args;
    va_start(args, format);
    int len = hlift_uvszprintf(out, size, format, args);
    va_end(args);
    return len;
}

text_box *hlift_alloc_strbytes(const unit *format, ...) {
    va_list args;
    va_start(args, format);
    int len = format_text(NULL, 0, format, args);
    text_box *box = alloc_text(len);
    format_text(box->text, len + 1, format, args);
    va_end(args);
    return box;
}

void hlift_fatal_fmt(const char *file, int line, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fatal_error(message, file, line);
}

unit *hlift_ustrdup(const unit *text) {
    size_t len = 0;
    while (text[len] != 0) len++;
    unit *copy = malloc((len + 1) * sizeof(unit));
    return copy == NULL ? NULL : memcpy(copy, text, (len + 1) * sizeof(unit));
}
