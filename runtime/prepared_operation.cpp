#include "runtime/prepared_operation.hpp"

#include <algorithm>
#include <bit>

#include "base/driver.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "cache/revalidate.hpp"
#include "runtime/group.hpp"
#include "runtime/miss_log.hpp"

namespace wt {
namespace {

// A thread that has made no CUDA call has no context yet. It gets the one that the CUDA runtime would give it for the
// device that holds the tensors.
CUdevice adopt_context(std::span<const warptune_argument> arguments) {
  int ordinal = 0;
  for (const warptune_argument& argument : arguments) {
    if (argument.rank == 0 || argument.data == nullptr) continue;
    const auto address = std::bit_cast<CUdeviceptr>(argument.data);
    if (driver().cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) != CUDA_SUCCESS) {
      reject("{} is not in a GPU's memory", argument.name);
    }
    break;
  }
  use_device(ordinal);
  return ordinal;
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  // The default stream cannot be captured.
  return stream != nullptr && driver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

// A header may be older than the library. Entries that the operation no longer offers give way to other matches.
Table check_entries(const Table& table, const Operation& operation, const Gpu& gpu) {
  Table checked;
  for (Winner winner : table.winners) {
    if (winner.op != operation.name || winner.gpu.arch != gpu.arch) continue;
    winner.gpu.shared_bytes = gpu.shared_bytes;
    if (const auto offered = if_offered(operation, winner)) checked.winners.push_back(offered->record);
  }
  return checked;
}

Options options_in(const Group* group, const Operation& operation, std::string_view text) {
  const Options options = parse_options(operation, text);
  if (group != nullptr) return with_group(operation, {.options = options}, group->options()).options;
  if (operation.collective) reject("{} is a collective operation, so it must be prepared by a group", operation.name);
  return options;
}

}  // namespace

OperationPtr find_operation(const Table& table, std::string_view name_or_path) {
  if (const auto found = table.operations.find(name_or_path); found != table.operations.end()) return found->second;
  return load_operation(name_or_path);
}

PreparedOperation::PreparedOperation(const std::shared_ptr<const Table>& table, std::string_view name_or_path,
                                     std::string_view options, std::shared_ptr<const Group> group)
    : PreparedOperation(table, find_operation(*table, name_or_path), name_or_path, options, std::move(group)) {}

PreparedOperation::PreparedOperation(const std::shared_ptr<const Table>& table, OperationPtr operation,
                                     std::string_view word, std::string_view options,
                                     std::shared_ptr<const Group> group)
    : table_(table),
      operation_(std::move(operation)),
      word_(word),
      options_text_(options),
      group_(std::move(group)),
      options_(options_in(group_.get(), *operation_, options)),
      identity_(hash_bytes(operation_->revision) ^ hash_numbers(options_)),
      group_bytes_(
          operation_->collective.value_or(Collective()).bytes.given(option_values(options_, Gpu()), option_slots())),
      miss_source_(MissSource::of(*operation_, options_)),
      binder_(*operation_, options_),
      precedents_(*operation_) {
  if (group_)
    nccl_version_ =
        with_group(*operation_, {.options = options_}, group_->options()).dimensions[operation_->dimensions.size() - 1];
}

std::unique_ptr<const PreparedOperation> PreparedOperation::moved_to(const std::shared_ptr<const Table>& table) const {
  // A folder is not read again, and an operation that only the old table had goes on with its defaults.
  const bool has_name = table->operations.contains(word_) || is_builtin_operation(word_);
  std::unique_ptr<const PreparedOperation> moved(
      new PreparedOperation(table, has_name ? find_operation(*table, word_) : operation_, word_, options_text_));
  for (CUdevice ordinal = 0; ordinal < kMaxDevices; ++ordinal) {
    if (devices_[ordinal].ready != nullptr) moved->create_dispatcher(ordinal);
  }
  return moved;
}

void PreparedOperation::launch(std::span<const warptune_argument> arguments, CUstream stream) const {
  Values call;
  if (!precedents_.bind(arguments, call)) {
    binder_.bind(arguments, call);
    precedents_.add(arguments, call);
  }
  Dispatcher& dispatcher = current_dispatcher(arguments);
  const auto [kernel, is_as_expected] = group_ ? choose_in_group(dispatcher, call) : dispatcher.choose(call);
  if (MissCounter* misses = active_miss_counter(); misses != nullptr && !group_ && dispatcher.is_miss(kernel, call)) {
    const std::uint64_t hash = misses->fetch(miss_source_, call);
    misses->count(hash, miss_source_, call, is_capturing(stream));
  }
  const LaunchPlan& plan = dispatcher.load(kernel, call);
  if (kernel.library && kernel.library->admits(call)) return kernel.library->launch(call, stream);
  if (const std::int64_t needed = plan.scratch_bytes(call); needed > call[slot::kScratchBytes]) {
    reject("scratch must hold {} bytes for this launch, not {}", needed, call[slot::kScratchBytes]);
  }
  is_as_expected ? plan.launch_as_expected(call, stream) : plan.launch(call, stream);
}

warptune_selection PreparedOperation::select(std::span<const warptune_argument> arguments) const {
  Values call;
  binder_.bind(arguments, call);
  Dispatcher& dispatcher = current_dispatcher(arguments);
  Dispatcher::Kernel& kernel = (group_ ? choose_in_group(dispatcher, call) : dispatcher.choose(call)).kernel;
  dispatcher.load(kernel, call);
  return dispatcher.describe(kernel, call);
}

Dispatcher::Choice PreparedOperation::choose_in_group(Dispatcher& dispatcher, Values& call) const {
  call[slot::dimension(operation_->dimensions.size() - 1)] = nccl_version_;
  const Dispatcher::Choice choice = dispatcher.choose(call);
  group_->bind(*operation_, group_bytes_(call), identity_, call);
  return choice;
}

Dispatcher& PreparedOperation::current_dispatcher(std::span<const warptune_argument> arguments) const {
  CUdevice ordinal = 0;
  if (driver().cuCtxGetDevice(&ordinal) != CUDA_SUCCESS) ordinal = adopt_context(arguments);
  if (ordinal >= kMaxDevices)
    fail(ErrorKind::kCuda, "device {} is past the limit of {} devices", ordinal, int{kMaxDevices});
  Dispatcher* dispatcher = devices_[ordinal].ready.load(std::memory_order_acquire);
  return dispatcher != nullptr ? *dispatcher : create_dispatcher(ordinal);
}

Dispatcher& PreparedOperation::create_dispatcher(CUdevice ordinal) const {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[ordinal];
  if (!device.dispatcher) {
    const Gpu gpu = query_gpu(ordinal);
    note_use_of_cuda();
    const bool is_stored = table_->defines(*operation_);
    if (!is_stored) device.checked_entries = check_entries(*table_, *operation_, gpu);
    device.dispatcher =
        std::make_unique<Dispatcher>(is_stored ? *table_ : device.checked_entries, *operation_, options_, gpu);
    device.ready.store(device.dispatcher.get(), std::memory_order_release);
  }
  return *device.dispatcher;
}

}  // namespace wt
