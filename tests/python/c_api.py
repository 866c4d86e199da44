"""ferry/c_api.h for ctypes, written from the header as a foreign caller would."""

import ctypes as c
from ctypes import POINTER, c_char_p, c_double, c_float, c_int32, c_int64, c_size_t, c_void_p

OK, BAD_INPUT = 0, 1
CLASSIFY, DETECT, SEGMENT, EMBED, MULTILABEL, REGRESS = range(1, 7)
BGR, I420, BT601, FLOAT32 = 1, 7, 1, 1
LOG = c.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)


def struct(**members):
    class Versioned(c.Structure):
        _fields_ = [("struct_size", c_size_t), *members.items()]

        def __init__(self, **values):
            super().__init__(**{"struct_size": c.sizeof(self)} | values)

    return Versioned


def integers(names):
    return dict.fromkeys(names.split(), c_int32)


Tensor = struct(name=c_char_p, **integers("type rank"), shape=POINTER(c_int64), data=c_void_p)
Texts = struct(count=c_size_t, texts=POINTER(c_char_p))
Image = struct(
    path=c_char_p,
    encoded=c_char_p,
    encoded_size=c_size_t,
    pixels=c_void_p,
    deep_pixels=c_void_p,
    **integers("width height format has_alpha"),
    stride=c_size_t,
    size=c_size_t,
    **integers("matrix depth"),
    chroma=c_void_p,
    second_chroma=c_void_p,
    chroma_stride=c_size_t,
)
# Only its first members, as a program for an earlier release would have.
Options = struct(provider=c_char_p, **integers("threads strict"))
Port = struct(
    name=c_char_p, **integers("type rank"), shape=POINTER(c_int64), axis_names=POINTER(c_char_p)
)
Info = struct(
    input_count=c_size_t,
    inputs=POINTER(POINTER(Port)),
    output_count=c_size_t,
    outputs=POINTER(POINTER(Port)),
    recipe=c_void_p,
    provider=c_char_p,
)
TaskOptions = struct(threshold=c_double, iou=c_double, **integers("has_threshold has_iou top"))
Item = struct(
    label=c_char_p,
    label_size=c_size_t,
    value=c_double,
    box=c_float * 4,
    **integers("index has_mask mask_x mask_y mask_width mask_height"),
    mask=POINTER(c.c_uint8),
)
Answer = struct(
    item_count=c_size_t,
    items=POINTER(POINTER(Item)),
    embedding_size=c_size_t,
    embedding=POINTER(c_float),
    **integers("width height"),
    classes=POINTER(c.c_int16),
)


class CallError(Exception):
    pass


class Library:
    def __init__(self, path):
        self.raw = c.CDLL(str(path))
        self.raw.ferry_last_error.restype = c_char_p
        self.raw.ferry_model_describe.restype = POINTER(Info)

    def call(self, name, *arguments):
        if status := getattr(self.raw, "ferry_" + name)(*arguments):
            raise CallError(status, self.raw.ferry_last_error().decode())

    def make(self, kind, name, *arguments):
        made = kind()
        self.call(name, *arguments, c.byref(made))
        return made

    def open(self, path, options=None):
        return self.make(c_void_p, "model_open", str(path).encode(), options and c.byref(options))

    def predict(self, model, task, images, options=None):
        array, answers = (Image * len(images))(*images), (POINTER(Answer) * len(images))()
        count = c_size_t(len(images))
        self.call("predict", model, task, array, count, options and c.byref(options), answers)
        return [each.contents for each in answers]


def items_of(answer):
    return [answer.items[i].contents for i in range(answer.item_count)]
