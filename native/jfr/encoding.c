#include "jfr/encoding.h"

#include <string.h>

enum { LONGEST_NUMBER = 9, REPLACEMENT = 0xfffd };

static hs_jfr_span take(hs_jfr_in *in, size_t size) {
    hs_jfr_span taken = {in->next, size <= hs_jfr_left(in) ? size : hs_jfr_reject(in)};
    if (taken.size)
        in->next += taken.size;
    return taken;
}

uint64_t hs_jfr_big_endian(hs_jfr_in *in, size_t size) {
    hs_jfr_span taken = take(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < taken.size; i++)
        value = value << 8 | taken.bytes[i];
    return value;
}

static hs_jfr_span take_numbers(hs_jfr_in *in, size_t count) {
    const uint8_t *first = in->next;
    while (count-- && !in->bad)
        hs_jfr_number(in);
    return (hs_jfr_span){first, (size_t)(in->next - first)};
}

hs_jfr_string hs_jfr_read_string(hs_jfr_in *in) {
    uint64_t form = hs_jfr_big_endian(in, 1);
    hs_jfr_string string = {.form = form <= HS_JFR_LATIN1 ? form : hs_jfr_reject(in)};
    if (string.form == HS_JFR_POOLED)
        string.id = hs_jfr_number(in);
    else if (string.form == HS_JFR_UTF16)
        string.content = take_numbers(in, hs_jfr_count(in));
    else if (string.form > HS_JFR_POOLED)
        string.content = take(in, hs_jfr_count(in));
    return in->bad ? (hs_jfr_string){0} : string;
}

static char *put_unit(char *out, uint16_t unit) {
    int tail = unit >= 0x800 ? 2 : unit >= 0x80 || unit == 0;
    *out++ = (char)((tail ? 0xff80 >> tail : 0) | unit >> (6 * tail));
    while (tail--)
        *out++ = (char)(0x80 | (unit >> (6 * tail) & 0x3f));
    return out;
}

const char *hs_jfr_text(hs_probe *p, hs_jfr_string string) {
    if (string.form == HS_JFR_NULL || string.form == HS_JFR_POOLED)
        return NULL;
    char *text = hs_alloc(p, string.content.size + 1, 2), *end = text;
    for (hs_jfr_in in = hs_jfr_reading(string.content); text && hs_jfr_left(&in);) {
        uint16_t unit = string.form == HS_JFR_UTF16 ? (uint16_t)hs_jfr_number(&in) : *in.next++;
        if (string.form == HS_JFR_UTF8 && unit)
            *end++ = (char)unit;
        else
            end = put_unit(end, unit);
    }
    return text ? text : "";
}

void hs_jfr_put(hs_probe *p, hs_jfr_out *out, hs_jfr_span bytes) {
    if (!hs_ok(p) || !bytes.size)
        return;
    if (bytes.size > out->capacity - out->count) {
        size_t capacity = hs_max(2 * out->capacity, out->count + bytes.size);
        uint8_t *larger = hs_alloc(p, capacity, 1);
        if (!larger)
            return;
        out->items = out->count ? memcpy(larger, out->items, out->count) : larger;
        out->capacity = capacity;
    }
    memcpy(out->items + out->count, bytes.bytes, bytes.size);
    out->count += bytes.size;
}

size_t hs_jfr_number_size(uint64_t value) {
    size_t size = 1;
    while (size < LONGEST_NUMBER && value >> (7 * size))
        size++;
    return size;
}

void hs_jfr_put_number(hs_probe *p, hs_jfr_out *out, uint64_t value) {
    uint8_t bytes[LONGEST_NUMBER];
    size_t size = hs_jfr_number_size(value);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> (7 * i) | (i + 1 < size ? 0x80 : 0));
    hs_jfr_put(p, out, (hs_jfr_span){bytes, size});
}

void hs_jfr_put_big_endian(hs_probe *p, hs_jfr_out *out, uint64_t value, size_t size) {
    while (size--)
        HS_PUSH(p, out, (uint8_t)(value >> (8 * size)));
}

static uint32_t next_code_point(const char **text) {
    uint32_t lead = (uint8_t) * (*text)++;
    if (lead < 0xc0 || lead > 0xf4)
        return lead < 0x80 ? lead : REPLACEMENT;
    int tail = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    uint32_t code = lead & (0x3fU >> tail);
    for (; tail && (**text & 0xc0) == 0x80; tail--)
        code = code << 6 | (*(*text)++ & 0x3fU);
    return tail || code > 0x10ffff ? REPLACEMENT : code;
}

/* As UTF-16, since readers take the UTF-8 form for the standard one, not the VM's. */
void hs_jfr_put_text(hs_probe *p, hs_jfr_out *out, const char *text) {
    hs_jfr_put_number(p, out, text ? HS_JFR_UTF16 : HS_JFR_NULL);
    if (!text)
        return;
    size_t units = 0;
    for (const char *next = text; *next;)
        units += 1 + (next_code_point(&next) > UINT16_MAX);
    hs_jfr_put_number(p, out, units);
    while (*text) {
        uint32_t code = next_code_point(&text);
        if (code > UINT16_MAX)
            hs_jfr_put_number(p, out, 0xd800 + ((code - 0x10000) >> 10));
        hs_jfr_put_number(p, out, code > UINT16_MAX ? 0xdc00 + (code & 0x3ff) : code);
    }
}
