// Stands in for any of NVIDIA's libraries, and answers as its macros say. GPU memory is the CPU's.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef CRASHES
__attribute__((constructor)) static void crash(void) {
  puts("last words");
  fflush(stdout);
  raise(SIGSEGV);
}
#endif

static int give(int* result, int value) { return *result = value, 0; }

#ifdef DRIVER
int cuInit(unsigned flags) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  return visible != NULL && *visible == 0 ? 100 : ERROR;
}
int cuDriverGetVersion(int* version) { return ERROR == 34 ? ERROR : give(version, DRIVER); }
int cuDeviceGetCount(int* count) { return give(count, GPUS); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceGetName(char* name, int size, int device) { return snprintf(name, size, "Stand-in %d", device) < 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return give(value, attribute == 75 ? CAPABILITY / 10 : CAPABILITY % 10);
}
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = MEMORY, 0; }
#endif

#ifdef RELEASE
int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return snprintf(text, size, RELEASE) < 0; }
int nvmlDeviceGetCount_v2(int* count) { return give(count, GPUS); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) { return 0; }
#endif

#ifdef RUNTIME
int cudaRuntimeGetVersion(int* version) { return give(version, RUNTIME); }
int cudaSetDevice(int device) { return 0; }
int cudaStreamSynchronize(void* stream) { return 0; }
int cudaMemcpy(void* to, const void* from, size_t size, int direction) {
  memcpy(to, from, size);
#ifdef CORRUPTS
  memset(to, 0, size / 2);
#endif
  return 0;
}
#endif

#ifdef CUDNN
size_t cudnnGetVersion(void) { return CUDNN; }
size_t cudnnGetCudartVersion(void) { return FOR_CUDA; }
#endif

#ifdef TENSORRT
int getInferLibVersion(void) { return TENSORRT; }
#endif
