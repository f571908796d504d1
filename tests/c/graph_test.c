/* The graph's algorithms against brute force, and its reader against damaged bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/audit/survey.h"
#include "core/graph/cycles.h"
#include "core/graph/graph_content.h"
#include "core/message/wire_writer.h"

enum {
    MAX_NODES = 40,
    MAX_LINKS = 4,
    ROUNDS = 2000,
    DEEP = 300000,
    UNREACHED = -1
};

static uint64_t seed = 1;

static uint32_t pick(uint32_t count)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((seed >> 33) % count);
}

static holdall_status take(const uint8_t *bytes, size_t size, survey *result)
{
    *result = (survey){0};
    return survey_take(&(message_parts){.graph = bytes, .graph_size = size}, (survey_options){0}, result, NULL);
}

/* Random graphs */

typedef struct model {
    uint32_t count;
    uint32_t link_counts[MAX_NODES], links[MAX_NODES][MAX_LINKS];
    bool is_restored[MAX_NODES];
} model;

/* Makes up a node as it writes it, so that the nodes are in preorder. */
static uint32_t write_random_node(model *made, uint32_t limit, uint8_t **cursor) // NOLINT(misc-no-recursion)
{
    uint32_t node = made->count++;
    made->is_restored[node] = pick(6) == 0;
    made->link_counts[node] = made->is_restored[node] ? 1 : pick(MAX_LINKS) + (node < 3);
    if (made->is_restored[node]) {
        wire_write_form(cursor, WIRE_RESTORED, 0, 2);
        pack_str(cursor, 0);
    } else {
        pack_array(cursor, made->link_counts[node]);
    }
    for (uint32_t i = 0; i < made->link_counts[node]; i++) {
        if (made->count < limit && pick(4) != 0)
            made->links[node][i] = write_random_node(made, limit, cursor);
        else
            wire_write_mark(cursor, WIRE_REFERENCE, made->links[node][i] = pick(made->count));
    }
    return node;
}

static void take_random(model *made, survey *result)
{
    uint8_t bytes[MAX_NODES * (MAX_LINKS + 1) * WIRE_MAX_HEADER], *cursor = bytes;
    *made = (model){0};
    write_random_node(made, 1 + pick(MAX_NODES), &cursor);
    assert_int_equal(take(bytes, (size_t)(cursor - bytes), result), HOLDALL_OK);
    assert_int_equal(graph_node_count(&result->objects), made->count);
}

static void find_distances(const model *made, uint32_t start, uint32_t removed, int distances[MAX_NODES])
{
    uint32_t queue[MAX_NODES] = {start}, queued = start != removed;
    for (uint32_t node = 0; node < MAX_NODES; node++)
        distances[node] = node == start && queued ? 0 : UNREACHED;
    for (uint32_t next = 0; next < queued; next++) {
        for (uint32_t i = 0; i < made->link_counts[queue[next]]; i++) {
            uint32_t node = made->links[queue[next]][i];
            if (node == removed || distances[node] != UNREACHED) continue;
            distances[node] = distances[queue[next]] + 1;
            queue[queued++] = node;
        }
    }
}

static void a_node_retains_what_its_removal_would_cut_off(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        model made;
        survey result;
        take_random(&made, &result);
        for (uint32_t removed = 0; removed < made.count; removed++) {
            int distances[MAX_NODES];
            uint64_t lost = 0;
            find_distances(&made, 0, removed, distances);
            for (uint32_t node = 0; node < made.count; node++)
                if (distances[node] == UNREACHED) lost += graph_self_size(&result.objects, node);
            assert_int_equal(result.tree.nodes[removed].retained, lost);
        }
        assert_int_equal(result.tree.nodes[0].retained, result.graph_bytes.size);
        survey_free(&result);
    }
}

static void routes_are_the_shortest(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        model made;
        survey result;
        int distances[MAX_NODES];
        take_random(&made, &result);
        find_distances(&made, 0, GRAPH_NONE, distances);
        for (uint32_t node = 1; node < made.count; node++) {
            const route *way = &result.routes[node];
            assert_int_equal(way->depth, distances[node]);
            assert_int_equal(distances[way->parent], distances[node] - 1);
            assert_int_equal(graph_edge_at(&result.objects, way->edge)->from, way->parent);
            assert_int_equal(graph_edge_at(&result.objects, way->edge)->to, node);
        }
        survey_free(&result);
    }
}

static void a_restored_object_is_forbidden_just_if_its_state_reaches_it(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        model made;
        survey result;
        uint32_t found[MAX_NODES], count, expected = 0;
        take_random(&made, &result);
        assert_true(cycles_find_forbidden(&result.objects, found, &count));
        for (uint32_t node = 0; node < made.count; node++) {
            int distances[MAX_NODES];
            if (!made.is_restored[node]) continue;
            find_distances(&made, made.links[node][0], GRAPH_NONE, distances);
            if (distances[node] != UNREACHED) assert_int_equal(expected < count ? found[expected++] : GRAPH_NONE, node);
        }
        assert_int_equal(count, expected);
        survey_free(&result);
    }
}

static void a_ranking_holds_the_heaviest_in_order(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        model made;
        survey result;
        uint32_t all[MAX_NODES], few[MAX_NODES];
        take_random(&made, &result);
        ranking whole = {.nodes = all, .limit = MAX_NODES}, part = {.nodes = few, .limit = pick(made.count + 1)};
        retention_rank_all(&result.tree, &whole);
        retention_rank_all(&result.tree, &part);
        assert_int_equal(whole.count, made.count);
        for (uint32_t i = 1; i < whole.count; i++)
            assert_true(result.tree.nodes[all[i - 1]].retained >= result.tree.nodes[all[i]].retained);
        assert_int_equal(part.count, part.limit);
        assert_int_equal(part.other_count, made.count - part.limit);
        assert_memory_equal(few, all, part.count * sizeof *few);
        survey_free(&result);
    }
}

/* A chain whose last link holds many leaves, which the root holds too: quadratic for the simpler algorithms. */
static void a_deep_chain_with_shared_leaves_needs_neither_stack_nor_quadratic_time(void **state)
{
    (void)state;
    uint8_t *bytes = malloc((size_t)DEEP * 2 * WIRE_MAX_HEADER), *cursor = bytes;
    assert_non_null(bytes);
    pack_array(&cursor, 1 + DEEP);
    for (uint32_t link = 1; link <= DEEP; link++)
        pack_array(&cursor, link < DEEP ? 1 : DEEP);
    for (uint32_t leaf = 1; leaf <= DEEP; leaf++)
        pack_array(&cursor, 0);
    for (uint32_t leaf = 1; leaf <= DEEP; leaf++)
        wire_write_mark(&cursor, WIRE_REFERENCE, DEEP + leaf);
    survey result;
    assert_int_equal(take(bytes, (size_t)(cursor - bytes), &result), HOLDALL_OK);
    for (uint32_t node = 1; node <= 2 * DEEP; node++)
        assert_int_equal(result.tree.dominators[node], node <= DEEP ? node - 1 : 0);
    survey_free(&result);
    free(bytes);
}

/* Damage */

#define LONG_TEXT                                                                                                      \
    "\xd9\x20"                                                                                                         \
    "0123456789abcdef0123456789abcdef"

static const char every_form[] =
    "\x98"
    "\x95\xd4\x11\x02\xa1x" LONG_TEXT "\x01\x90"                    /* shape */
    "\x93\xd4\x13\x00\x93\xd4\x12\x00\xd4\x00\x02\xc3\x81\xa1k\x02" /* a record with a metatable */
    "\x94\xd4\x10\x01\x07\x90\xd4\x00\x00"                          /* table */
    "\x94\xd4\x14\x00\x93\xd4\x20\x00\xc4\x01v\xc4\x01\x1b"         /* function */
    "\x95\xd4\x15\x00\xa1g\x90\xa1h\xd4\x06\x00\x90"
    "\x94\xd4\x14\x00\xd4\x00\x09\xd4\x00\x0a\xd4\x01\x00" /* another, with the same parts */
    "\x93\xd4\x30\x00\xa1p\x90"                            /* restored */
    "\x92\xd4\x22\x00\xc4\x01m"                            /* module */
    "\xcb\x40\x04\x00\x00\x00\x00\x00\x00";

static void look_into_every_node(const survey *result)
{
    const graph *objects = &result->objects;
    uint64_t total = 0;
    for (uint32_t node = 0; node < graph_node_count(objects); node++) {
        wire_type kind = graph_node_at(objects, node)->kind;
        total += graph_self_size(objects, node);
        assert_true(node == 0 || result->routes[node].parent < graph_node_count(objects));
        wire_token labels[WIRE_MAX_LABELS];
        if (grammar_is_leaf(graph_node_at(objects, node)->tag)) assert_true(graph_labels(objects, node, labels) > 0);
        if (kind == TYPE_BUILT) assert_int_not_equal(graph_class(objects, node).kind, WIRE_INVALID);
        if (kind != TYPE_TABLE && kind != TYPE_GLOBALS) continue;
        graph_value key, value;
        for (graph_fields all = graph_fields_start(objects, node); graph_fields_next(&all, &key, &value);)
            assert_true(key.kind != WIRE_INVALID && value.kind != WIRE_INVALID);
    }
    if (graph_node_count(objects) > 0) assert_int_equal(total, objects->size);
}

static void damaged_bytes_are_corrupt_or_make_a_sound_graph(void **state)
{
    (void)state;
    uint8_t bytes[sizeof every_form - 1];
    survey result;
    assert_int_equal(take((const uint8_t *)every_form, sizeof bytes, &result), HOLDALL_OK);
    assert_int_equal(result.tree.visible_count, 15);
    survey_free(&result);
    for (size_t size = 0; size < sizeof bytes; size++) {
        assert_int_equal(take((const uint8_t *)every_form, size, &result), HOLDALL_CORRUPT);
        survey_free(&result);
    }
    for (size_t damage = 0; damage < sizeof bytes * 256; damage++) {
        memcpy(bytes, every_form, sizeof bytes);
        bytes[damage / 256] = (uint8_t)damage;
        holdall_status status = take(bytes, sizeof bytes, &result);
        if (status == HOLDALL_OK)
            look_into_every_node(&result);
        else
            assert_int_equal(status, HOLDALL_CORRUPT);
        survey_free(&result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_retains_what_its_removal_would_cut_off),
        cmocka_unit_test(routes_are_the_shortest),
        cmocka_unit_test(a_restored_object_is_forbidden_just_if_its_state_reaches_it),
        cmocka_unit_test(a_ranking_holds_the_heaviest_in_order),
        cmocka_unit_test(a_deep_chain_with_shared_leaves_needs_neither_stack_nor_quadratic_time),
        cmocka_unit_test(damaged_bytes_are_corrupt_or_make_a_sound_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
