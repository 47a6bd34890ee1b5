#include "checks.h"

int old(int n)
{
	int status = put(1);
	int later;

	later = n;
	assert(status == 0);
	assert(put(2) == 0);
	if (n)
	{
		later++;
	}
	while (n--)
		assert(put(n) == 0);
	return later;
}
