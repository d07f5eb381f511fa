// Each function starts with an access to its data, so that a test can sample it.

#define ACCESS __attribute__((noinline, used))

struct conn {
    int refs;
    int flags;
    char peer[64];
    char state;
    long id;
};

struct packed {
    long hits;
    long misses;
};

struct node {
    long owner;
    long lock;
};

_Alignas(64) struct packed stats;
_Alignas(64) long slots[16];
_Alignas(64) struct {
    char before[1 << 16];
    long count;
} large;

ACCESS void set_refs(struct conn *conn, int refs) { conn->refs = refs; }
ACCESS void clear_refs(struct conn *conn) { conn->refs = 0; }
ACCESS int get_flags(struct conn *conn) { return conn->flags; }
ACCESS long get_owner(struct node *node) { return node->owner; }
ACCESS long peek(long *word) { return *word; }
ACCESS void poke(long *word, long value) { *word = value; }
ACCESS void caller(struct conn *conn) { set_refs(conn, 1); clear_refs(conn); }
ACCESS void set_lock(struct node *node) { poke(&node->lock, 1); __asm__ volatile(".globl after_poke\nafter_poke:"); }
ACCESS long get_id(struct conn *conn) { return conn->id; }
ACCESS long swap(volatile long *word, long value) { long old = *word; *word = value; return old; }
