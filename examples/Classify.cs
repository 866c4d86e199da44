// Prints the likeliest classes of an image, in C#: Classify resnet18.onnx cat.jpg
// Build it for x64, and put the DLLs of ferry's bin beside it. The structs are ferry/c_api.h's.
using System;
using System.Runtime.InteropServices;

static class Classify {
  const string Library = "ferry";  // On Linux, "ferry_runtime".
  const int ClassifyTask = 1;

  // A struct may end early: its size tells ferry where.
  [StructLayout(LayoutKind.Sequential)]
  struct Image {
    public IntPtr Size;
    [MarshalAs(UnmanagedType.LPUTF8Str)] public string Path;
  }

  [StructLayout(LayoutKind.Sequential)]
  struct Answer {
    public IntPtr Size, ItemCount, Items;
  }

  [StructLayout(LayoutKind.Sequential)]
  struct Item {
    public IntPtr Size;
    public IntPtr Label, LabelSize;
    public double Value;
  }

  [DllImport(Library)]
  static extern int ferry_model_open([MarshalAs(UnmanagedType.LPUTF8Str)] string path,
                                     IntPtr options, out IntPtr model);
  [DllImport(Library)]
  static extern int ferry_predict(IntPtr model, int task, ref Image images, IntPtr count,
                                  IntPtr options, out IntPtr answers);
  [DllImport(Library)] static extern void ferry_answer_release(IntPtr answer);
  [DllImport(Library)] static extern void ferry_model_release(IntPtr model);
  [DllImport(Library)] static extern IntPtr ferry_last_error();

  static string Text(IntPtr utf8) {
    var bytes = new System.Collections.Generic.List<byte>();
    while (Marshal.ReadByte(utf8, bytes.Count) != 0) bytes.Add(Marshal.ReadByte(utf8, bytes.Count));
    return System.Text.Encoding.UTF8.GetString(bytes.ToArray());
  }

  static int Main(string[] arguments) {
    if (arguments.Length != 2) {
      Console.Error.WriteLine("usage: Classify MODEL PICTURE");
      return 2;
    }
    var image = new Image { Size = (IntPtr)Marshal.SizeOf<Image>(), Path = arguments[1] };
    IntPtr model = IntPtr.Zero, found = IntPtr.Zero;
    try {
      if (ferry_model_open(arguments[0], IntPtr.Zero, out model) != 0 ||
          ferry_predict(model, ClassifyTask, ref image, (IntPtr)1, IntPtr.Zero, out found) != 0) {
        Console.Error.WriteLine(Text(ferry_last_error()));
        return 1;
      }
      var answer = Marshal.PtrToStructure<Answer>(found);
      for (int i = 0; i < (int)answer.ItemCount; ++i) {
        var item = Marshal.PtrToStructure<Item>(Marshal.ReadIntPtr(answer.Items, i * IntPtr.Size));
        Console.WriteLine(Text(item.Label) + " " + item.Value);
      }
      return 0;
    } finally {
      ferry_answer_release(found);
      ferry_model_release(model);
    }
  }
}
