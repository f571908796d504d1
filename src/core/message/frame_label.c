#include "core/message/frame_label.h"

const char *frame_label_read(wire_reader *reader, const wire_token *form, frame_label *label)
{
    static const char fault[] = "a frame with a wrong label";
    wire_token token;
    if (wire_read(reader, &token) != WIRE_BINARY || token.count < FRAME_LABEL_HEADER || token.count % 2 != 0)
        return fault;
    uint32_t count = (token.count - FRAME_LABEL_HEADER) / 2, values = form->count - FRAME_FIRST_VALUE;
    if (token.bytes[0] >= WAIT_COUNT || count > values) return fault;
    *label = (frame_label){(frame_wait)token.bytes[0], token.bytes[1], values - count, count,
                           (const frame_variable *)(token.bytes + FRAME_LABEL_HEADER)};
    for (uint32_t i = 0, least = 0; i < count; least = label->variables[i++].slot + 1U) {
        frame_variable variable = label->variables[i];
        if (variable.slot < least || variable.slot >= label->extent || variable.role >= SLOT_ROLE_COUNT) return fault;
    }
    return NULL;
}

static bool role_fits(frame_variable variable, const call_site *site)
{
    slot_role plain = frame_role_of(site, variable.slot);
    if (variable.role == SLOT_CAPTURED) return plain == SLOT_VALUE && slot_set_has(&site->capturable, variable.slot);
    if (variable.role == SLOT_KEYS) return plain == SLOT_VALUE && slot_set_has(&site->iterators, variable.slot);
    return variable.role == plain;
}

bool frame_label_fits(const frame_label *label, const call_site *site)
{
    if (!frame_waits_at(site, label->wait, label->extent) || (label->vararg_count > 0 && !site->is_vararg))
        return false;
    slot_set present = {{0}}, needed = frame_needs(site, label->extent);
    for (const frame_variable *each = label->variables; each < label->variables + label->variable_count; each++) {
        if (!role_fits(*each, site)) return false;
        slot_set_add(&present, each->slot);
        if (each->role != SLOT_KEYS) continue;
        if (each->slot + 2U >= label->extent) return false;
        slot_set_add(&present, each->slot + 2U); /* the control variable */
    }
    for (size_t i = 0; i < SITE_SLOTS / 64; i++)
        if (needed.bits[i] & ~present.bits[i]) return false;
    return true;
}
