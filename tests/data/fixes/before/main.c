#include <stdio.h>
int total;
int put(int n) { total = (total * 7 + n) % 100003; return 0; }
long wide(void) { put(3); return 1L << 40; }
char *text(void) { static char word[] = "word"; put(5); return word; }
int modern(int n), old(int n), newest(int n), classes(int n), classic(int n);
int main(void) {
  int n;
  for (n = 0; n < 3; n++) put(modern(n)), put(old(n)), put(newest(n)), put(classes(n)), put(classic(n));
  printf("%d\n", total);
  return 0;
}
