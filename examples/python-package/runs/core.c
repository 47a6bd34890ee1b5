#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <assert.h>

/* Writes a count and a value for each run, and returns the number of bytes written. */
static Py_ssize_t write_runs(const char *data, Py_ssize_t size, char *out) {
  Py_ssize_t written = 0;
  assert(size > 0);
  for (Py_ssize_t start = 0, end = 0; start < size; start = end) {
    while (end < size && data[end] == data[start] && end - start < 255) ++end;
    out[written++] = (char)(end - start);
    out[written++] = data[start];
  }
  return written;
}

static PyObject *encode(PyObject *module, PyObject *arguments) {
  const char *data;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "y#", &data, &size)) return NULL;
  char *out = PyMem_Calloc((size_t)size, 2);
  if (!out) return PyErr_NoMemory();
  PyObject *encoded = PyBytes_FromStringAndSize(out, write_runs(data, size, out));
  PyMem_Free(out);
  return encoded;
}

static PyMethodDef methods[] = {{"encode", encode, METH_VARARGS, "Gives a count and a value for each run."}, {NULL}};
static PyModuleDef core = {PyModuleDef_HEAD_INIT, "_core", NULL, -1, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&core); }
