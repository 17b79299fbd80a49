/* libruntime: launches the kernels that `warptune tune` chose. Every function may be called from any thread. */
#ifndef WARPTUNE_RUNTIME_H
#define WARPTUNE_RUNTIME_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WARPTUNE_API __attribute__((visibility("default")))
#define WARPTUNE_MAX_RANK 6
#define WARPTUNE_VERSION_SIZE 17 /* 16 digits and the null */

typedef enum warptune_status {
  WARPTUNE_OK = 0,
  WARPTUNE_BAD_INPUT = 1,
  WARPTUNE_STORAGE_ERROR = 2,
  WARPTUNE_CUDA_ERROR = 3,
  WARPTUNE_COMPILE_ERROR = 4,
  WARPTUNE_INTERNAL_ERROR = 5
} warptune_status;

typedef enum warptune_dtype {
  WARPTUNE_FP8 = 1, /* e4m3 */
  WARPTUNE_BF16 = 2,
  WARPTUNE_FP16 = 3,
  WARPTUNE_FP32 = 4,
  WARPTUNE_FP64 = 5,
  WARPTUNE_U8 = 6,
  WARPTUNE_I32 = 7,
  WARPTUNE_I64 = 8
} warptune_dtype;

typedef enum warptune_match {
  WARPTUNE_MATCH_EXACT = 0,   /* the table has this very problem */
  WARPTUNE_MATCH_NEARBY = 1,  /* the winner of another shape */
  WARPTUNE_MATCH_GENERAL = 2, /* the table's kernel for calls that no winner can take */
  WARPTUNE_MATCH_DEFAULT = 3  /* a template's default, compiled on first use */
} warptune_match;

/* A tensor on the device, or with rank 0 and no data a number: a scalar, or a dimension that no tensor gives. */
typedef struct warptune_argument {
  const char* name;
  const void* data;
  int32_t dtype; /* a warptune_dtype */
  int32_t rank;
  int64_t shape[WARPTUNE_MAX_RANK];
  int64_t strides[WARPTUNE_MAX_RANK]; /* in elements; the last axis has stride 1 */
  double number;
} warptune_argument;

/* The strings live as long as the operation. */
typedef struct warptune_selection {
  warptune_match match;
  int32_t borrowed;          /* the winner is for another kind of GPU */
  const char* origin;        /* "measured", "shipped" or "predicted": of the winner, for the problem it was tuned on */
  const char* template_name; /* or a vendor library's name, such as "cuBLASLt" */
  const char* config;
  int64_t scratch_bytes; /* if not 0, a launch needs a u8 tensor "scratch" of this size */
} warptune_selection;

/* A row of a header that `warptune export` wrote. */
typedef struct warptune_entry {
  const char* op;
  const char* problem;
  const char* template_name;
  const char* config;
  const char* origin;
  const char* fingerprint;
  const char* gpu;
  int32_t gpu_arch;
  int32_t gpu_sms;
  const char* library; /* a vendor library's algorithm that beat the config; empty or null for none */
} warptune_entry;

typedef struct warptune_table warptune_table;
typedef struct warptune_operation warptune_operation;
typedef struct CUstream_st* warptune_stream; /* a cudaStream_t or a CUstream */

/* The message of this thread's last failure. */
WARPTUNE_API const char* warptune_last_error(void);

/* Reads a cache or a table into memory, and closes the file. A null path means the default cache, which need not
 * exist unless WARPTUNE_CACHE names it. Does not start CUDA. */
WARPTUNE_API warptune_status warptune_open(const char* path, warptune_table** table);

/* A table with no file. Its kernels are compiled on first use. */
WARPTUNE_API warptune_status warptune_open_entries(const warptune_entry* entries, size_t count, warptune_table** table);

/* Reads the file again, and moves the table's operations to it while other threads go on launching. Graphs keep the
 * kernels that they captured. With a `version`, it takes that one or fails. After a failure nothing has changed. */
WARPTUNE_API warptune_status warptune_reload(warptune_table* table, const char* version);

/* Tables with the same version launch the same kernels. `version` has room for WARPTUNE_VERSION_SIZE characters. */
WARPTUNE_API warptune_status warptune_table_version(const warptune_table* table, char* version);

/* Counts this process's launches of shapes that have no measured winner, in a file of its own in `folder`. A thread
 * keeps that file current. Null stops it. Until this is called, WARPTUNE_MISSES names the folder. */
WARPTUNE_API warptune_status warptune_record_misses(const char* folder);

/* Writes that file now. */
WARPTUNE_API warptune_status warptune_save_misses(void);

/* Operations that came from the table, and graphs that hold its kernels, go on working. */
WARPTUNE_API void warptune_close(warptune_table* table);

/* `op` is an operation's name, or the path of its folder. `options` is like "dtype=fp8 bias=true", or null. Does not
 * start CUDA. */
WARPTUNE_API warptune_status warptune_prepare(const warptune_table* table, const char* op, const char* options,
                                              warptune_operation** operation);

WARPTUNE_API void warptune_release(warptune_operation* operation);

/* Launches on `stream` in the current context. Once the kernel is loaded, it neither allocates, locks nor waits. */
WARPTUNE_API warptune_status warptune_launch(const warptune_operation* operation, const warptune_argument* arguments,
                                             size_t count, warptune_stream stream);

/* Says what warptune_launch would run, and loads that kernel. */
WARPTUNE_API warptune_status warptune_select(const warptune_operation* operation, const warptune_argument* arguments,
                                             size_t count, warptune_selection* selection);

/* Collective operations: docs/builtins/collective.md. A group is one rank's part in 1 to 8 ranks. */
typedef struct warptune_group warptune_group;

/* Puts every rank's `bytes` at `own` into `all`, in rank order, as MPI_Allgather does. Returns 0 for success. */
typedef int (*warptune_all_gather)(void* context, const void* own, void* all, size_t bytes);

/* Every rank gives the same numbers. */
typedef struct warptune_group_settings {
  int32_t ranks;
  int32_t uses_nccl;      /* also makes a communicator, where NCCL is installed and no two ranks share a GPU */
  int64_t bytes;          /* the most that a call needs */
  double timeout_seconds; /* of each wait for another rank; 0 means 60 */
  /* Null, or each rank's buffer as this one addresses it. They have warptune_group_buffer_bytes each, outlive the
   * group and serve nothing else. */
  void* const* buffers;
} warptune_group_settings;

WARPTUNE_API int64_t warptune_group_buffer_bytes(int64_t bytes);

/* All ranks call this together, each in its GPU's context. It fails on all if their settings or tables differ.
 * `all_gather` is used only here. The group keeps to what the table holds now, whatever is reloaded. */
WARPTUNE_API warptune_status warptune_join(const warptune_table* table, const warptune_group_settings* settings,
                                           int32_t rank, warptune_all_gather all_gather, void* context,
                                           warptune_group** group);

/* Makes all the ranks in this process: `groups[r]` on `devices[r]`. */
WARPTUNE_API warptune_status warptune_join_all(const warptune_table* table, const warptune_group_settings* settings,
                                               const int32_t* devices, warptune_group** groups);

/* As warptune_prepare. All ranks must launch the same calls in the same order, and a rank's calls must not overlap. */
WARPTUNE_API warptune_status warptune_group_prepare(const warptune_group* group, const char* op, const char* options,
                                                    warptune_operation** operation);

/* Waits for the stream, for twice the time-out at most, and fails if any call so far has. So do all later launches. */
WARPTUNE_API warptune_status warptune_group_wait(warptune_group* group, warptune_stream stream);

/* Only once every rank's calls have ended and their graphs are destroyed. The memory goes with the last operation. */
WARPTUNE_API void warptune_leave(warptune_group* group);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
