/* Python parses and caches the tree. Applying and accepting tokens never enter it. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pthread.h>
#include <stdint.h>

#include "llama.h"
#include "token_trie_sampler.h"

#define ADDRESS(pointer) ((unsigned long long)(uintptr_t)(pointer))

static void start_python(void) {
    if (!Py_IsInitialized()) {
        Py_InitializeEx(0);
        PyEval_SaveThread(); /* so that any thread can take the GIL */
    }
}

static void report_python_error(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PySys_FormatStderr("llama_sampler_init_token_trie: %S\n", value ? value : type);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

struct llama_sampler *llama_sampler_init_token_trie(const struct llama_vocab *vocab,
                                                    const char *trie_descriptor_json, int mode) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_python);

    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *address = NULL;
    PyObject *module = PyImport_ImportModule("tokentrie.eliza.trie_sampler_factory");
    if (module) {
        /* The vocabulary belongs to this program's libllama, so its functions are passed along. */
        address = PyObject_CallMethod(module, "create_sampler", "(KKKK)Kyi",
                                      ADDRESS(llama_sampler_init), ADDRESS(llama_vocab_n_tokens),
                                      ADDRESS(llama_vocab_get_text), ADDRESS(llama_vocab_is_eog),
                                      ADDRESS(vocab), trie_descriptor_json, mode);
    }
    struct llama_sampler *sampler = NULL;
    if (address) {
        sampler = (struct llama_sampler *)PyLong_AsVoidPtr(address);
    } else {
        report_python_error();
    }
    Py_XDECREF(address);
    Py_XDECREF(module);
    PyGILState_Release(gil);
    return sampler;
}
