struct Ring { int count; int *items; };
struct Big { long a, b, c; };
int total;
int other(int);
Big make();
void store(Ring *ring) { ring->count = 7; }
int call(int n) { return other(n) + 1; }
int pick(int n) { switch (n) { case 1: return 10; case 5: return 50; default: return 0; } }
int counted() { static int calls; return ++calls + total; }
void refer(int &out) { out = 0; }
long returned() { Big big = make(); return big.a; }
int indirect(int (*f)(int)) { return f(1); }
int atomic(int *n) { return __atomic_fetch_add(n, 1, __ATOMIC_SEQ_CST); }
void buildparity_last(void) {}
