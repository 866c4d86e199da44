// Stands in for Rockchip's librknnrt, with a "model" that gives each channel's mean of an 8x8 image.
// As the real one is said to, it takes an image only with its channels last.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { float32 = 0, int8 = 2, nhwc = 1, undefined = 3, invalid = -5 };

struct attribute {
  uint32_t index, rank, sizes[16];
  char name[256];
  uint32_t elements, bytes;
  int layout, type, quantization;
  int8_t fraction;
  int32_t zero;
  float scale;
  uint32_t row_stride, bytes_with_stride;
  uint8_t passes_through;
  uint32_t column_stride;
};
struct input { uint32_t index; float* data; uint32_t bytes; uint8_t passes_through; int type, layout; };
struct output { uint8_t wants_float, has_buffer; uint32_t index; float* data; uint32_t bytes; };

int rknn_init(uintptr_t* context, const char* model, uint32_t bytes, uint32_t flags, void* more) {
  if (getenv("RKNN_STATUS") != NULL) return atoi(getenv("RKNN_STATUS"));
  *context = (uintptr_t)calloc(3, sizeof(float));
  return bytes < 4 || memcmp(model, "RKNN", 4) != 0 ? -6 : 0;
}

int rknn_destroy(float* means) { return free(means), 0; }
int rknn_set_core_mask(float* means, int mask) { return mask == 7 ? 0 : invalid; }
int rknn_run(float* means, void* more) { return 0; }
int rknn_outputs_release(float* means, uint32_t count, struct output* outputs) { return 0; }

int rknn_query(float* means, int question, void* answer, uint32_t bytes) {
  const uint32_t counts[] = {1, 1};
  const struct attribute ends[] = {{0, 4, {1, 8, 8, 3}, "x", 192, 192, nhwc, int8}, {0, 2, {1, 3}, "y", 3, 3, undefined, int8}};
  if (bytes != (question == 0 ? sizeof counts : sizeof *ends)) return invalid;
  memcpy(answer, question == 0 ? (const void*)counts : &ends[question - 1], bytes);
  return 0;
}

int rknn_inputs_set(float* means, uint32_t count, struct input* input) {
  if (input->passes_through || input->type != float32 || input->layout != nhwc || input->bytes != 4 * 192) return invalid;
  memset(means, 0, 3 * sizeof(float));
  for (int i = 0; i < 192; ++i) means[i % 3] += input->data[i] / 64;
  return 0;
}

int rknn_outputs_get(float* means, uint32_t count, struct output* output, void* more) {
  if (!output->wants_float || !output->has_buffer || output->bytes != 12) return invalid;
  memcpy(output->data, means, 12);
  return 0;
}
