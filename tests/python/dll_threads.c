/* Fails in ferry.dll on many threads, and again as each ends and as the process does. */
#include <ferry/c_api.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static DWORD slot;

static void fail(void) {
  ferry_model* model = NULL;
  if (ferry_model_open("a model that is absent.onnx", NULL, &model) != FERRY_BAD_INPUT) _exit(1);
  if (strstr(ferry_last_error(), "absent") == NULL) _exit(2);
}

static void WINAPI at_thread_exit(void* value) { fail(); }

static DWORD WINAPI work(void* value) {
  fail();
  FlsSetValue(slot, value);
  return 0;
}

int main(void) {
  slot = FlsAlloc(at_thread_exit);
  atexit(fail);
  for (int round = 0; round < 20; ++round) {
    HANDLE threads[8];
    for (int i = 0; i < 8; ++i) threads[i] = CreateThread(NULL, 0, work, &slot, 0, NULL);
    WaitForMultipleObjects(8, threads, TRUE, INFINITE);
  }
  fail();
  return 0;
}
