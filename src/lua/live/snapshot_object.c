#include "lua/live/snapshot_object.h"

#include "core/snapshot/snapshot_totals.h"
#include "lua/audit/graph_object.h"
#include "lua/bindings.h"
#include "lua/live/walk.h"
#include "lua/tensor/pressure.h"

/* In the order of object_kind. */
const char *const snapshot_kind_names[] = {"roots",     "table", "function", "string",    "tensor",
                                           "storage",   "cdata", "userdata", "coroutine", "buffer",
                                           "prototype", "trace", "vm",       NULL};

static snapshot *check_snapshot(lua_State *L)
{
    snapshot_object *object = luaL_checkudata(L, 1, SNAPSHOT_METATABLE);
    luaL_argcheck(L, object->heap.routes, 1, "it was freed");
    return &object->heap;
}

static uint32_t check_number(lua_State *L, uint32_t count)
{
    lua_Number number = luaL_checknumber(L, 2);
    luaL_argcheck(L, number >= 0 && number < count, 2, "out of range");
    return (uint32_t)number;
}

static uint32_t check_node(lua_State *L, const snapshot *objects)
{
    return check_number(L, snapshot_node_count(objects));
}

static void push_text(lua_State *L, const snapshot *objects, uint32_t number)
{
    snapshot_text text = snapshot_text_at(objects, number);
    lua_pushlstring(L, text.bytes, text.length);
}

static void free_buffer(void *found)
{
    buffer_free(found);
}

/* Single nodes */

static int describe_node(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects);
    lua_pushstring(L, snapshot_kind_names[snapshot_node_at(objects, node)->kind]);
    lua_pushnumber(L, (lua_Number)snapshot_self_size(objects, node));
    if (!objects->tree.nodes) return 2;
    lua_pushnumber(L, (lua_Number)objects->tree.nodes[node].retained);
    graph_object_push_node(L, objects->tree.dominators[node]);
    lua_pushboolean(L, snapshot_node_at(objects, node)->flags & NODE_IS_SHARED);
    return 5;
}

static int detail(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    const snapshot_node *object = snapshot_node_at(objects, check_node(L, objects));
    if (object->kind == OBJECT_TABLE || object->kind == OBJECT_CDATA)
        lua_pushnumber(L, object->detail);
    else
        push_text(L, objects, object->detail);
    return 1;
}

static int table_facts(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    const snapshot_node *table = snapshot_node_at(objects, check_node(L, objects));
    luaL_argcheck(L, table->kind == OBJECT_TABLE, 2, "no table");
    lua_pushnumber(L, table->count);
    lua_pushnumber(L, BUFFER_ITEMS(snapshot_shape, &objects->shapes)[table->detail].field_count);
    return 2;
}

static int field(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    graph_object_push_node(L, snapshot_field(objects, check_node(L, objects), luaL_checkstring(L, 3)));
    return 1;
}

static int view(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects), end = snapshot_links_end(objects, node);
    const snapshot_node *tensor = snapshot_node_at(objects, node);
    luaL_argcheck(L, tensor->kind == OBJECT_TENSOR, 2, "no tensor");
    if (end == tensor->first_link || snapshot_link_at(objects, end - 1)->kind != LINK_STORAGE) return 0;
    lua_pushnumber(L, snapshot_link_at(objects, end - 1)->to);
    lua_pushnumber(L, BUFFER_ITEMS(double, &objects->view_bytes)[tensor->count]);
    return 2;
}

/* Links */

static bool is_live(const snapshot *objects, const snapshot_link *link)
{
    return link->kind != LINK_NONE && snapshot_is_reached(objects, link->to);
}

/* Pushes the step, its key, and the node of a key that is an object. */
static int push_step(lua_State *L, const snapshot *objects, const snapshot_link *link)
{
    static const char *const names[] = {"none",  "item",  "field", "scalar field", "key",   "upvalue", "metatable",
                                        "named", "named", "local", "temporary",    "named", "storage"};
    lua_pushstring(L, names[link->kind]);
    if (link->kind == LINK_ITEM)
        lua_pushnumber(L, link->label);
    else if (link->kind != LINK_FIELD)
        push_text(L, objects, link->label);
    else if (snapshot_node_at(objects, link->label)->kind == OBJECT_STRING)
        push_text(L, objects, snapshot_node_at(objects, link->label)->detail);
    else
        lua_pushnil(L);
    graph_object_push_node(L, link->kind == LINK_FIELD ? link->label : GRAPH_NONE);
    return 3;
}

static int last_step(lua_State *L)
{
    snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects);
    const snapshot_route *way = &objects->routes[node];
    if (!snapshot_is_reached(objects, node)) return 0;
    snapshot_span span;
    if (!snapshot_measure_route(objects, node, &span)) raise_no_memory(L);
    graph_object_push_node(L, way->parent);
    lua_pushnumber(L, span.depth);
    lua_pushnumber(L, span.head);
    if (node == 0) return 3;
    push_step(L, objects, snapshot_link_at(objects, way->link));
    lua_pushnumber(L, way->link);
    return 7;
}

static uint32_t holder_of(const snapshot *objects, uint32_t link)
{
    uint32_t low = 0, high = snapshot_node_count(objects);
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(snapshot_node_at(objects, middle)->first_link <= link ? &low : &high) = middle;
    }
    return low;
}

static int describe_link(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t number = check_number(L, snapshot_link_count(objects)), holder = holder_of(objects, number);
    const snapshot_link *link = snapshot_link_at(objects, number);
    lua_pushnumber(L, snapshot_starts_anew(objects, holder, link) ? 0 : holder);
    lua_pushnumber(L, link->to);
    return 2 + push_step(L, objects, link);
}

static int links_from(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects);
    int length = 0;
    lua_newtable(L);
    for (uint32_t link = snapshot_node_at(objects, node)->first_link; link < snapshot_links_end(objects, node); link++)
        if (is_live(objects, snapshot_link_at(objects, link))) binding_append(L, &length, link);
    return 1;
}

static int links_into(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects), first = objects->routes[node].link;
    int length = 0;
    lua_newtable(L);
    if (first == GRAPH_NONE) return 1;
    binding_append(L, &length, first);
    if (!(snapshot_node_at(objects, node)->flags & NODE_IS_SHARED)) return 1;
    for (uint32_t number = 0; number < snapshot_link_count(objects); number++) {
        const snapshot_link *link = snapshot_link_at(objects, number);
        if (link->to == node && number != first && is_live(objects, link) &&
            snapshot_is_reached(objects, holder_of(objects, number)))
            binding_append(L, &length, number);
    }
    return 1;
}

/* The whole graph */

static int weigh(lua_State *L)
{
    snapshot *objects = check_snapshot(L);
    luaL_argcheck(L, objects->order && !objects->tree.dominators, 1, "it was weighed");
    if (!snapshot_weigh(objects)) raise_no_memory(L);
    pressure_add(L, objects->nodes.size + objects->links.size + objects->texts.size);
    return 0;
}

static int totals(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint64_t bytes[2] = {0, 0};
    for (uint32_t node = 0; node < snapshot_node_count(objects); node++)
        if (snapshot_is_reached(objects, node))
            bytes[snapshot_node_at(objects, node)->kind == OBJECT_STORAGE] += snapshot_self_size(objects, node);
    lua_pushnumber(L, (lua_Number)(bytes[0] + bytes[1]));
    lua_pushnumber(L, (lua_Number)bytes[1]);
    lua_pushnumber(L, objects->reached_count);
    return 3;
}

static int select_kind(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    int kind = lua_isnoneornil(L, 2) ? -1 : luaL_checkoption(L, 2, NULL, snapshot_kind_names), length = 0;
    lua_newtable(L);
    for (uint32_t node = 0; node < snapshot_node_count(objects); node++)
        if ((kind < 0 || snapshot_node_at(objects, node)->kind == kind) && snapshot_is_reached(objects, node))
            binding_append(L, &length, node);
    return 1;
}

static int list_storages(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    const buffer *storages = &((const snapshot_object *)lua_touserdata(L, 1))->storages;
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(found_storage, storages); i++) {
        const found_storage *storage = BUFFER_ITEMS(found_storage, storages) + i;
        lua_createtable(L, 0, 7);
        binding_set_number(L, "node", storage->node);
        binding_set_number(L, "data", (uintptr_t)storage->data);
        binding_set_number(L, "bytes", snapshot_self_size(objects, storage->node));
        if (storage->serial) binding_set_number(L, "id", storage->serial);
        binding_set_boolean(L, "has_surplus", storage->surplus > 0);
        binding_set_boolean(L, "is_in_c_heap", storage->is_in_c_heap);
        push_text(L, objects, storage->description);
        lua_setfield(L, -2, "description");
        lua_rawseti(L, -2, (int)i + 1);
    }
    return 1;
}

static int bulk(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    luaL_argcheck(L, objects->order, 1, "it was weighed");
    uint64_t least = (uint64_t)luaL_checkinteger(L, 2);
    buffer *found = binding_push_scratch(L, sizeof *found, free_buffer);
    if (!snapshot_find_bulk(objects, least, found)) raise_no_memory(L);
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(snapshot_bulk, found); i++) {
        lua_pushnumber(L, (lua_Number)BUFFER_ITEMS(snapshot_bulk, found)[i].bytes);
        lua_rawseti(L, -2, (int)BUFFER_ITEMS(snapshot_bulk, found)[i].node);
    }
    return 1;
}

/* Groups */

static int groups(lua_State *L)
{
    static const char *const parts[] = {"all", "program", "incidental", NULL};
    const snapshot *objects = check_snapshot(L);
    snapshot_part part = (snapshot_part)luaL_checkoption(L, 2, NULL, parts);
    buffer *found = binding_push_scratch(L, sizeof *found, free_buffer);
    if (!snapshot_find_groups(objects, part, found)) raise_no_memory(L);
    int length = 0;
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(snapshot_group, found); i++) {
        const snapshot_group *group = BUFFER_ITEMS(snapshot_group, found) + i;
        binding_append(L, &length, (lua_Number)snapshot_group_id(group));
        binding_append(L, &length, group->count);
        binding_append(L, &length, (lua_Number)group->bytes);
    }
    buffer_free(found);
    return 1;
}

static int group_of(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    uint32_t node = check_node(L, objects);
    snapshot_group group = snapshot_group_of(objects, node);
    lua_pushnumber(L, (lua_Number)snapshot_group_id(&group));
    lua_pushboolean(L, snapshot_node_at(objects, node)->flags & NODE_IS_INCIDENTAL);
    return 2;
}

static int excuse(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    snapshot_node_at(objects, check_node(L, objects))->flags |= NODE_IS_INCIDENTAL;
    return 0;
}

static int push_keys(lua_State *L, const snapshot *objects, const snapshot_shape *shape)
{
    lua_createtable(L, (int)shape->key_count, 0);
    for (uint32_t i = 0; i < shape->key_count; i++) {
        push_text(L, objects,
                  snapshot_node_at(objects, BUFFER_ITEMS(uint32_t, &objects->keys)[shape->first_key + i])->detail);
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_pushnumber(L, shape->field_count);
    return 2;
}

static int describe_group(lua_State *L)
{
    static const char *const rules[] = {"kind", "detail", "list", "class"};
    const snapshot *objects = check_snapshot(L);
    snapshot_group group = snapshot_group_from_id((uint64_t)luaL_checkinteger(L, 2));
    lua_pushstring(L, snapshot_kind_names[group.kind]);
    lua_pushstring(L, rules[group.rule]);
    if (group.kind == OBJECT_TABLE && group.rule != GROUP_BY_CLASS)
        return 2 + push_keys(L, objects, BUFFER_ITEMS(snapshot_shape, &objects->shapes) + group.detail);
    group.kind == OBJECT_FUNCTION ? push_text(L, objects, group.detail) : lua_pushnumber(L, group.detail);
    return 3;
}

/* Whether a link calls its target by a name of the program's. */
static bool is_naming(const snapshot *objects, const snapshot_link *link)
{
    if (link->kind == LINK_LOCAL) return snapshot_text_at(objects, link->label).bytes[0] == 'l';
    if (link->kind == LINK_UPVALUE) return snapshot_text_at(objects, link->label).bytes[0] != '#';
    const snapshot_node *key = link->kind == LINK_FIELD ? snapshot_node_at(objects, link->label) : NULL;
    return key && key->kind == OBJECT_STRING && key->count > 0 &&
           (key->count < 2 || memcmp(snapshot_text_at(objects, key->detail).bytes, "__", 2) != 0);
}

static int naming_links(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t size = snapshot_node_count(objects);
    buffer *wanted = binding_push_scratch(L, sizeof *wanted, free_buffer);
    if (!buffer_reserve(wanted, size)) raise_no_memory(L);
    memset(wanted->data, 0, size);
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1))
        wanted->data[(size_t)lua_tointeger(L, -2) % size] = true;
    lua_newtable(L);
    for (uint32_t number = 0; number < snapshot_link_count(objects); number++) {
        const snapshot_link *link = snapshot_link_at(objects, number);
        if (!wanted->data[link->to] || !is_naming(objects, link)) continue;
        wanted->data[link->to] = false;
        lua_pushnumber(L, number);
        lua_rawseti(L, -2, (int)link->to);
    }
    buffer_free(wanted);
    return 1;
}

/* The key's link follows that of its value, if the value is an object. */
static int field_names(lua_State *L)
{
    const snapshot *objects = check_snapshot(L);
    size_t size = snapshot_node_count(objects);
    bool *is_listed = memset(lua_newuserdata(L, size), 0, size);
    int length = 0;
    lua_newtable(L);
    for (uint32_t table = 0; table < size; table++) {
        uint32_t first = snapshot_node_at(objects, table)->first_link, end = snapshot_links_end(objects, table);
        for (uint32_t number = first; number < end && snapshot_is_reached(objects, table); number++) {
            const snapshot_link *link = snapshot_link_at(objects, number);
            const snapshot_node *key = snapshot_node_at(objects, link->to);
            if (link->kind != LINK_KEY || key->kind != OBJECT_STRING || is_listed[link->to]) continue;
            is_listed[link->to] = true;
            bool has_object = number > first && link[-1].kind == LINK_FIELD && link[-1].label == link->to;
            push_text(L, objects, key->detail);
            lua_rawseti(L, -2, ++length);
            binding_append(L, &length, table);
            binding_append(L, &length, has_object && is_live(objects, link - 1) ? (lua_Number)link[-1].to : -1);
        }
    }
    return 1;
}

const luaL_Reg snapshot_methods[] = {{"node", describe_node},
                                     {"detail", detail},
                                     {"table", table_facts},
                                     {"field", field},
                                     {"view", view},
                                     {"step", last_step},
                                     {"link", describe_link},
                                     {"links_from", links_from},
                                     {"links_into", links_into},
                                     {"weigh", weigh},
                                     {"totals", totals},
                                     {"select", select_kind},
                                     {"storages", list_storages},
                                     {"bulk", bulk},
                                     {"groups", groups},
                                     {"group_of", group_of},
                                     {"excuse", excuse},
                                     {"group", describe_group},
                                     {"naming_links", naming_links},
                                     {"field_names", field_names},
                                     {NULL, NULL}};
