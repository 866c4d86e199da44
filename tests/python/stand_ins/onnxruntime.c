// Stands in for a build of ONNX Runtime that has every provider. It is the real one, REAL, in which
// ferry's kernels, PLUGIN, play whichever provider is asked for. It notes its calls in $CALLS.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* real;
static OrtApi api;
static char engine[4096];
static int has_profile;

static void note(const char* call, const char* key, const char* value) {
  FILE* file = fopen(getenv("CALLS"), "a");
  fprintf(file, "%s\t%s\t%s\n", call, key, value);
  fclose(file);
}

static OrtStatus* take_options(const char* provider, const char* const* keys, const char* const* values, size_t count) {
  note("provider", provider, "");
  for (size_t i = 0; i < count; ++i) {
    note(provider, keys[i], values[i]);
    if (strcmp(keys[i], "trt_engine_cache_path") == 0) sprintf(engine, "%s/a.engine", values[i]);
    if (strcmp(keys[i], "trt_profile_max_shapes") == 0) has_profile = 1;
  }
  return NULL;
}

static OrtStatus* append(OrtSessionOptions* session) {
  static OrtEnv* environment;
  if (environment == NULL) {
    real->ReleaseStatus(real->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "", &environment));
    real->ReleaseStatus(real->RegisterExecutionProviderLibrary(environment, "stand-in", PLUGIN));
  }
  const OrtEpDevice* const* device;
  size_t count;
  real->ReleaseStatus(real->GetEpDevices(environment, &device, &count));
  while (strstr(real->EpDevice_EpName(*device), "Ferry") == NULL) ++device;
  const char *key = "claim", *value = "all";
  return real->SessionOptionsAppendExecutionProvider_V2(session, environment, device, 1, &key, &value, 1);
}

static OrtStatus* append_by_name(OrtSessionOptions* session, const char* name, const char* const* keys, const char* const* values, size_t count) {
  take_options(name, keys, values, count);
  return append(session);
}

static OrtStatus* append_openvino(OrtSessionOptions* session, const char* const* keys, const char* const* values, size_t count) {
  return append_by_name(session, "OpenVINO", keys, values, count);
}

// A provider's struct of options is its name.
static OrtStatus* make_cuda(char** name) { return *name = "CUDA", NULL; }
static OrtStatus* make_tensorrt(char** name) { return *name = "TensorRT", NULL; }
static OrtStatus* make_cann(char** name) { return *name = "CANN", NULL; }
static OrtStatus* make_dnnl(char** name) { return *name = "Dnnl", NULL; }
static OrtStatus* nothing(void) { return NULL; }

static OrtStatus* list_providers(char*** names, int* count) {
  static char* all[] = {"CUDAExecutionProvider", "XnnpackExecutionProvider", "CPUExecutionProvider"};
  return *names = all, *count = 3, NULL;
}

/// What TensorRT does with its cache, and with a profile for a model that it has only parts of.
static OrtStatus* build_engine(void) {
  const int had_profile = has_profile;
  has_profile = 0;
  if (had_profile && getenv("SPLITS") != NULL) {
    return real->CreateStatus(ORT_EP_FAIL, "provide all the dynamic shape inputs with profiles");
  }
  if (*engine == 0) return NULL;
  FILE* file = fopen(engine, "r");
  if (file == NULL) {
    note("engine", "built", engine);
    file = fopen(engine, "w");
    fputs("engine", file);
  } else if (getenv("REJECTS") != NULL) {
    fclose(file);
    return real->CreateStatus(ORT_EP_FAIL, "TensorRT EP could not deserialize engine from cache");
  } else {
    note("engine", "reused", engine);
  }
  fclose(file);
  return NULL;
}

static OrtStatus* create_session(const OrtEnv* environment, const char* path, const OrtSessionOptions* options, OrtSession** session) {
  OrtStatus* failure = build_engine();
  *engine = 0;
  return failure ? failure : real->CreateSession(environment, path, options, session);
}

static OrtStatus* describe_memory(const char* name, OrtAllocatorType type, int device, OrtMemType kind, OrtMemoryInfo** memory) {
  return real->CreateMemoryInfo("Cpu", type, 0, kind, memory);
}

static OrtStatus* make_tensor(OrtAllocator* allocator, const int64_t* shape, size_t rank, ONNXTensorElementDataType type, OrtValue** value) {
  note("buffer", "input", "");
  return real->CreateTensorAsOrtValue(allocator, shape, rank, type, value);
}

static OrtStatus* bind_output(OrtIoBinding* binding, const char* name, const OrtMemoryInfo* memory) {
  note("buffer", "output", name);
  return real->BindOutputToDevice(binding, name, memory);
}

static OrtStatus* set_for_run(OrtRunOptions* options, const char* key, const char* value) {
  note("run", key, value);
  return real->AddRunConfigEntry(options, key, value);
}

static OrtStatus* set_for_session(OrtSessionOptions* options, const char* key, const char* value) {
  note("session", key, value);
  return real->AddSessionConfigEntry(options, key, value);
}

static const OrtApi* get_api(uint32_t version) {
  const OrtApiBase* (*base)(void) = dlsym(dlopen(REAL, RTLD_NOW), "OrtGetApiBase");
  real = base()->GetApi(ORT_API_VERSION);
  api = *real;
#define REPLACE(name, function) api.name = (void*)(function)
#define PROVIDER(name, suffix, make, add)                           \
  REPLACE(Create##name##ProviderOptions, make);                     \
  REPLACE(Update##name##ProviderOptions, take_options);             \
  REPLACE(SessionOptionsAppendExecutionProvider_##name##suffix, add); \
  REPLACE(Release##name##ProviderOptions, nothing)
  PROVIDER(CUDA, _V2, make_cuda, append);
  PROVIDER(TensorRT, _V2, make_tensorrt, nothing);
  PROVIDER(CANN, , make_cann, append);
  PROVIDER(Dnnl, , make_dnnl, append);
  REPLACE(SessionOptionsAppendExecutionProvider, append_by_name);
  REPLACE(SessionOptionsAppendExecutionProvider_OpenVINO_V2, append_openvino);
  REPLACE(GetAvailableProviders, list_providers);
  REPLACE(ReleaseAvailableProviders, nothing);
  REPLACE(CreateSession, create_session);
  REPLACE(CreateMemoryInfo, describe_memory);
  REPLACE(CreateTensorAsOrtValue, make_tensor);
  REPLACE(BindOutputToDevice, bind_output);
  REPLACE(AddSessionConfigEntry, set_for_session);
  REPLACE(AddRunConfigEntry, set_for_run);
  if (version < 24) REPLACE(Session_GetEpGraphAssignmentInfo, abort);
  return &api;
}

static const char* get_version(void) { return VERSION; }

const OrtApiBase* OrtGetApiBase(void) {
  static const OrtApiBase base = {get_api, get_version};
  return &base;
}
