/* ferry's C interface, for any language or compiler. It is C99. docs/c-api.md is the manual.
 *
 * - A function that can fail returns a ferry_status, and ferry_last_error() says why. It then
 *   leaves nothing to release.
 * - Text and paths are UTF-8. What you pass in is not needed after the call.
 * - What ferry makes goes back to its own release function, which also takes NULL.
 * - Set struct_size to the size of your struct. A member left at zero takes its default, and new
 *   members come only at the end, so a program keeps working with a later library.
 */
#ifndef FERRY_C_API_H
#define FERRY_C_API_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and messages ---- */

typedef int32_t ferry_status;
enum {
  FERRY_OK,
  FERRY_BAD_INPUT,    /* Wrong usage, or a file that cannot be read. */
  FERRY_FAILED,       /* The input was sound, but a check or a run failed. */
  FERRY_NO_RESOURCES, /* The disk or the memory is full. */
  FERRY_INTERNAL      /* A fault in ferry. */
};

/* Of this thread's last call that failed. It lasts until the next one does. */
const char* ferry_last_error(void);

const char* ferry_version(void); /* "0.1.0" */

enum { FERRY_LOG_DETAIL = 1, FERRY_LOG_NOTE, FERRY_LOG_WARNING, FERRY_LOG_ERROR };
typedef void (*ferry_log_function)(void* context, int32_t level, const char* message);

/* Sends the whole process's messages of `least_level` and above to `function`, one at a time, from
 * any thread. NULL sends them to stderr again. */
void ferry_set_log(ferry_log_function function, void* context, int32_t least_level);

/* ---- Tensors ---- */

/* Numbered as in ONNX, whose other numeric types may be used too. */
enum {
  FERRY_FLOAT32 = 1,
  FERRY_UINT8,
  FERRY_INT8,
  FERRY_UINT16,
  FERRY_INT16,
  FERRY_INT32,
  FERRY_INT64,
  FERRY_BOOL = 9,
  FERRY_FLOAT16,
  FERRY_FLOAT64,
  FERRY_UINT32,
  FERRY_UINT64
};

/* A dense array in row-major order. */
typedef struct ferry_tensor {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const void* data;
  const char* memory; /* NULL, unless `data` is in a device's: see ferry_run_on_device. */
} ferry_tensor;

void ferry_tensor_release(ferry_tensor* tensor);

/* ---- Recipes: how an image becomes a model's input, and what the output means ---- */

typedef struct ferry_recipe ferry_recipe;

ferry_status ferry_recipe_create(ferry_recipe** recipe); /* With each field at its default. */
ferry_status ferry_recipe_load(const char* preset_or_path, ferry_recipe** recipe);
ferry_status ferry_recipe_from_json(const char* json, size_t size, ferry_recipe** recipe);
void ferry_recipe_release(ferry_recipe* recipe);

/* Each text that ferry makes ends in a zero byte. So must yours, if you give no sizes. */
typedef struct ferry_texts {
  size_t struct_size;
  size_t count;
  const char* const* texts;
  const size_t* sizes;
} ferry_texts;

void ferry_texts_release(ferry_texts* texts);

ferry_status ferry_recipe_to_json(const ferry_recipe* recipe, ferry_texts** json); /* One text. */
ferry_status ferry_read_labels(const char* path, ferry_texts** labels);

/* A field is named as the member of the C++ struct in ferry/recipe.h: "resize.size", "mean.0",
 * "labels". A choice is its number there, and an optional part such as "resize" is 0 or 1. */
ferry_status ferry_recipe_get_number(const ferry_recipe* recipe, const char* field, double* number);
ferry_status ferry_recipe_set_number(ferry_recipe* recipe, const char* field, double number);
ferry_status ferry_recipe_get_texts(const ferry_recipe* recipe, const char* field,
                                    ferry_texts** texts);
ferry_status ferry_recipe_set_texts(ferry_recipe* recipe, const char* field,
                                    const ferry_texts* texts);

/* ---- Images ---- */

enum {
  FERRY_RGB,
  FERRY_BGR,
  FERRY_RGBA,
  FERRY_BGRA,
  FERRY_GREY,
  FERRY_NV12,
  FERRY_NV21,
  FERRY_I420,
  FERRY_YUYV
};
enum { FERRY_BT601 = 1, FERRY_BT709, FERRY_BT601_FULL, FERRY_BT709_FULL };

/* Set `path`, or `encoded`, or else the pixels. */
typedef struct ferry_image {
  size_t struct_size;
  const char* path;
  const uint8_t* encoded; /* A file's bytes. */
  size_t encoded_size;
  const uint8_t* pixels;
  const uint16_t* deep_pixels; /* In place of `pixels`, for 16 bits a channel. */
  int32_t width;
  int32_t height;
  int32_t format;
  int32_t has_alpha; /* Otherwise a fourth channel is ignored. */
  size_t stride;     /* Bytes from one row to the next; 0 if the rows have no gaps. */
  size_t
      size; /* For a camera's frame, these are the members of ferry::ImageView, in ferry/image.h. */
  int32_t matrix;
  int32_t depth;
  const uint8_t* chroma;
  const uint8_t* second_chroma;
  size_t chroma_stride;
} ferry_image;

/* A file's RGB pixels, read as the recipe says. With NULL, they are what a person sees. */
ferry_status ferry_decode(const ferry_image* file, const ferry_recipe* recipe, ferry_image** image);
void ferry_image_release(ferry_image* image);

/* The tensor that a model is fed for this image, as a batch of one. */
ferry_status ferry_preprocess(const ferry_image* image, const ferry_recipe* recipe,
                              ferry_tensor** tensor);

/* ---- Models. Any number of threads may use one at once. ---- */

typedef struct ferry_model ferry_model;

enum {
  FERRY_CLASSIFY = 1,
  FERRY_DETECT,
  FERRY_SEGMENT,
  FERRY_EMBED,
  FERRY_MULTILABEL,
  FERRY_REGRESS,
  FERRY_RAW,
  FERRY_POSE,
  FERRY_OBB
};
enum { FERRY_OPTIMIZE_NONE = 1, FERRY_OPTIMIZE_BASIC, FERRY_OPTIMIZE_EXTENDED, FERRY_OPTIMIZE_ALL };
enum { FERRY_EACH_CPU = INT32_MAX };

/* The members are those of ferry::Options, in ferry/options.h. */
typedef struct ferry_options {
  size_t struct_size;
  const char* provider;
  int32_t threads;
  int32_t strict;
  const char* device;
  const char* const* provider_options; /* Keys and values in turn. */
  size_t provider_option_count;        /* Of the pairs. */

  const ferry_recipe* recipe;
  const ferry_texts* labels;
  const char* answer;
  int32_t task;
  int32_t scores; /* These four are numbered as in ferry/recipe.h. */
  int32_t head;
  int32_t box_form;
  int32_t box_units;

  int32_t largest_batch;
  const ferry_tensor* largest_shapes; /* With no type or data. */
  size_t largest_shape_count;
  int32_t inter_op_threads; /* 1 by default; or FERRY_EACH_CPU. */
  int32_t optimization;
  const char* profile;
  int32_t ort_log_level; /* From 1 for verbose to 5 for fatal. */
  int32_t reserved;
} ferry_options;

/* `path` is an ONNX file, or a folder from `ferry deploy`. `options` may be NULL. */
ferry_status ferry_model_open(const char* path, const ferry_options* options, ferry_model** model);
ferry_status ferry_model_from_memory(const void* bytes, size_t size, const ferry_options* options,
                                     ferry_model** model);
void ferry_model_release(ferry_model* model);

/* An input or an output, as the file declares it. */
typedef struct ferry_port {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;                  /* -1 if it is unknown. */
  const int64_t* shape;          /* -1 is a dynamic axis. */
  const char* const* axis_names; /* "batch", or empty. */
} ferry_port;

typedef struct ferry_model_info {
  size_t struct_size;
  size_t input_count;
  const ferry_port* const* inputs;
  size_t output_count;
  const ferry_port* const* outputs;
  const ferry_recipe* recipe; /* NULL if it has none. */
  const char* provider;
  const char* reason; /* For the choice of provider. */
  size_t cpu_node_count;
  const char* const* cpu_nodes; /* Left to ONNX Runtime's cpu provider. */
} ferry_model_info;

/* It lasts as long as the model. */
const ferry_model_info* ferry_model_describe(const ferry_model* model);

/* Inputs go by name, and are not copied. `outputs` has a place for each of the model's, in their
 * order. They may outlive the model. */
ferry_status ferry_run(const ferry_model* model, const ferry_tensor* inputs, size_t input_count,
                       ferry_tensor** outputs, size_t output_count);

/* The same for tensors that stay in the memory of the model's device. `memory` is "cuda:N", with
 * `data` a device pointer; "webgpu", with a WGPUBuffer; or "cpu" for any other provider. */
ferry_status ferry_run_on_device(const ferry_model* model, const ferry_tensor* inputs,
                                 size_t input_count, ferry_tensor** outputs, size_t output_count);
ferry_status ferry_to_device(const ferry_model* model, const ferry_tensor* tensor,
                             ferry_tensor** copy);
ferry_status ferry_to_host(const ferry_model* model, const ferry_tensor* tensor,
                           ferry_tensor** copy);

/* ---- Tasks ---- */

typedef struct ferry_task_options {
  size_t struct_size;
  double threshold; /* For labels and objects, if has_threshold is set. */
  double iou;       /* Of NMS, if has_iou is set. */
  int32_t has_threshold;
  int32_t has_iou;
  int32_t top; /* By default 5 classes, or 300 objects. */
  int32_t reserved;
} ferry_task_options;

/* A class, a label, a regression's number, an object, or the pixels of one class. */
typedef struct ferry_item {
  size_t struct_size;
  const char* label;
  size_t label_size;
  double value; /* The probability, the number, the score, or the count of pixels. */
  float box[4]; /* x0, y0, x1, y1, in pixels of the original image. */
  int32_t index;
  int32_t has_mask;
  int32_t mask_x; /* The rectangle of the image that the mask covers. */
  int32_t mask_y;
  int32_t mask_width;
  int32_t mask_height;
  const uint8_t* mask; /* 1 or 0, row by row. */
  size_t keypoint_count;
  const float* keypoints; /* From pose: x, y and a score for each. */
  float oriented_box[5]; /* From obb: the centre's x and y, width, height, and clockwise radians. */
  int32_t reserved;
} ferry_item;

typedef struct ferry_answer {
  size_t struct_size;
  size_t item_count;
  const ferry_item* const* items; /* The best first; a regression's in its own order. */
  size_t embedding_size;
  const float* embedding;
  int32_t width; /* Of the image. */
  int32_t height;
  const int16_t* classes; /* From segment: each pixel's, row by row, or -1. */
} ferry_answer;

/* Gives one answer for each image, and runs them in batches where the model allows. `task` is
 * FERRY_CLASSIFY or another, or 0 for the model's own. `options` may be NULL. */
ferry_status ferry_predict(const ferry_model* model, int32_t task, const ferry_image* images,
                           size_t count, const ferry_task_options* options, ferry_answer** answers);

/* The same for texts. With `seconds`, each is the first of a pair, as a reranker's query is. */
ferry_status ferry_predict_texts(const ferry_model* model, int32_t task, const ferry_texts* texts,
                                 const ferry_texts* seconds, const ferry_task_options* options,
                                 ferry_answer** answers);
void ferry_answer_release(ferry_answer* answer);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
