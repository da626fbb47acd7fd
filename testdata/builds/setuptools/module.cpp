#include <Python.h>

extern "C" int run_op();

static PyObject *run(PyObject *, PyObject *)
{
    return PyLong_FromLong(run_op());
}

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__native()
{
    return PyModule_Create(&module);
}
