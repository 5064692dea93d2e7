#include "python/binding.h"

/* One line for each topic's file. */
// clang-format off
#define TOPICS(X) \
    X(layout)     \
    X(nmt)        \
    X(vm)
// clang-format on

#define DECLARE(topic) extern PyMethodDef hs_py_##topic##_functions[];
#define LIST(topic) hs_py_##topic##_functions,
TOPICS(DECLARE)

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef *const functions[] = {TOPICS(LIST)};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hsprobe._core",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    bool complete = module && hs_py_add_session_type(module) && hs_py_add_rows_type(module);
    for (size_t i = 0; complete && i < HS_COUNT(functions); i++)
        complete = PyModule_AddFunctions(module, functions[i]) == 0;
    if (!complete)
        Py_CLEAR(module);
    return module;
}
