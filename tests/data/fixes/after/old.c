#include "checks.h"

int old(int n)
{
	int status = put(1);
	int later;

	later = n;
	(void)status;
	assert(status == 0);
	{
		int put_ok = put(2) == 0;
		(void)put_ok;
		assert(put_ok);
	}
	if (n)
	{
		later++;
	}
	while (n--)
	{
		int put_ok_2 = put(n) == 0;
		(void)put_ok_2;
		assert(put_ok_2);
	}
	return later;
}
