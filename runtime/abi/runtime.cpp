// The C boundary: exceptions become a status and a message.
#include <warptune/runtime.h>

#include "base/error.hpp"
#include "runtime/group.hpp"
#include "runtime/live_table.hpp"
#include "runtime/miss_log.hpp"

struct warptune_table : wt::LiveTable {
  using LiveTable::LiveTable;
};

struct warptune_operation {
  std::shared_ptr<wt::LiveOperation> live;
};

struct warptune_group {
  std::shared_ptr<const wt::Table> table;
  std::shared_ptr<wt::Group> group;
};

namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

template <class Action>
warptune_status guarded(Action&& action) noexcept {
  try {
    action();
    return WARPTUNE_OK;
  } catch (const wt::Error& error) {
    last_error() = error.what();
    return static_cast<warptune_status>(error.kind());
  } catch (const std::exception& error) {
    last_error() = error.what();
    return WARPTUNE_INTERNAL_ERROR;
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) wt::reject("{} is a null pointer", name);
  return pointer;
}

template <class T>
std::span<const T> array_of(const T* first, std::size_t count, const char* name) {
  return {count > 0 ? not_null(first, name) : first, count};
}

wt::Winner to_winner(const warptune_entry& entry) {
  const auto text = [](const char* field) { return std::string(not_null(field, "a field of an entry")); };
  return {.gpu = {text(entry.gpu), entry.gpu_arch, entry.gpu_sms},
          .op = text(entry.op),
          .problem = text(entry.problem),
          .template_name = text(entry.template_name),
          .config = text(entry.config),
          .origin = wt::parse_origin(text(entry.origin)),
          .fingerprint = text(entry.fingerprint),
          .library = entry.library != nullptr ? entry.library : ""};
}

template <class Source>
void publish(Source source, warptune_table** handle) {
  not_null(handle, "table");
  wt::record_misses_by_default();
  *handle = new warptune_table(std::move(source));
}

template <class T>
std::optional<T> unless_null(const char* text) {
  return text != nullptr ? std::optional<T>(text) : std::nullopt;
}

wt::GroupSettings to_settings(const warptune_group_settings* given) {
  const std::int32_t ranks = not_null(given, "settings")->ranks;
  if (ranks < 1 || ranks > int{wt::kMaxPeers}) wt::reject("a group has 1 to {} ranks, not {}", wt::kMaxPeers, ranks);
  wt::GroupSettings settings{.bytes = given->bytes, .uses_nccl = given->uses_nccl != 0};
  if (given->timeout_seconds != 0) settings.timeout = std::chrono::duration<double>(given->timeout_seconds);
  if (given->buffers != nullptr) settings.buffers.assign(given->buffers, given->buffers + ranks);
  return settings;
}

std::vector<std::string> gather_through(warptune_all_gather all_gather, void* context, int ranks,
                                        const std::string& own) {
  std::string all(own.size() * ranks, '\0');
  if (all_gather(context, own.data(), all.data(), own.size()) != 0)
    wt::fail(wt::ErrorKind::kInternal, "the ranks could not reach each other: all_gather failed");
  std::vector<std::string> parts(ranks);
  for (int rank = 0; rank < ranks; ++rank) parts[rank] = all.substr(rank * own.size(), own.size());
  return parts;
}

}  // namespace

const char* warptune_last_error() { return last_error().c_str(); }

warptune_status warptune_open(const char* path, warptune_table** table) {
  return guarded([&] { publish(unless_null<wt::fs::path>(path), table); });
}

warptune_status warptune_open_entries(const warptune_entry* entries, size_t count, warptune_table** table) {
  return guarded([&] {
    wt::Table contents;
    for (const warptune_entry& entry : array_of(entries, count, "entries"))
      contents.winners.push_back(to_winner(entry));
    publish(std::move(contents), table);
  });
}

warptune_status warptune_reload(warptune_table* table, const char* version) {
  return guarded([&] { not_null(table, "table")->reload(unless_null<std::string>(version)); });
}

warptune_status warptune_table_version(const warptune_table* table, char* version) {
  return guarded([&] {
    not_null(version, "version");
    version[not_null(table, "table")->version().copy(version, WARPTUNE_VERSION_SIZE - 1)] = '\0';
  });
}

warptune_status warptune_record_misses(const char* folder) {
  return guarded([&] { wt::record_misses(unless_null<wt::fs::path>(folder)); });
}

warptune_status warptune_save_misses() { return guarded(wt::save_misses); }

void warptune_close(warptune_table* table) { delete table; }

warptune_status warptune_prepare(const warptune_table* table, const char* op, const char* options,
                                 warptune_operation** operation) {
  return guarded([&] {
    not_null(operation, "operation");
    *operation = new warptune_operation{
        not_null(table, "table")->prepare(not_null(op, "op"), options != nullptr ? options : "")};
  });
}

void warptune_release(warptune_operation* operation) { delete operation; }

warptune_status warptune_launch(const warptune_operation* operation, const warptune_argument* arguments, size_t count,
                                warptune_stream stream) {
  return guarded(
      [&] { not_null(operation, "operation")->live->launch(array_of(arguments, count, "arguments"), stream); });
}

warptune_status warptune_select(const warptune_operation* operation, const warptune_argument* arguments, size_t count,
                                warptune_selection* selection) {
  return guarded([&] {
    not_null(selection, "selection");
    *selection = not_null(operation, "operation")->live->select(array_of(arguments, count, "arguments"));
  });
}

int64_t warptune_group_buffer_bytes(int64_t bytes) { return wt::Group::buffer_bytes(bytes); }

warptune_status warptune_join(const warptune_table* table, const warptune_group_settings* settings, int32_t rank,
                              warptune_all_gather all_gather, void* context, warptune_group** group) {
  return guarded([&] {
    not_null(group, "group");
    not_null(all_gather, "all_gather");
    const auto contents = not_null(table, "table")->contents();
    const wt::GroupSettings wanted = to_settings(settings);
    const wt::Ranks ranks{rank, settings->ranks, [&](const std::string& own) {
                            return gather_through(all_gather, context, settings->ranks, own);
                          }};
    *group = new warptune_group{contents, std::make_shared<wt::Group>(ranks, wanted, *contents)};
  });
}

warptune_status warptune_join_all(const warptune_table* table, const warptune_group_settings* settings,
                                  const int32_t* devices, warptune_group** groups) {
  return guarded([&] {
    const auto contents = not_null(table, "table")->contents();
    const wt::GroupSettings wanted = to_settings(settings);
    not_null(devices, "devices");
    not_null(groups, "groups");
    std::vector<std::shared_ptr<wt::Group>> joined(settings->ranks);
    wt::run_ranks_in_threads(settings->ranks, [&](const wt::Ranks& ranks) {
      wt::use_device(devices[ranks.rank]);
      joined[ranks.rank] = std::make_shared<wt::Group>(ranks, wanted, *contents);
    });
    for (std::size_t rank = 0; rank < joined.size(); ++rank) groups[rank] = new warptune_group{contents, joined[rank]};
  });
}

warptune_status warptune_group_prepare(const warptune_group* group, const char* op, const char* options,
                                       warptune_operation** operation) {
  return guarded([&] {
    not_null(operation, "operation");
    not_null(group, "group");
    *operation = new warptune_operation{std::make_shared<wt::LiveOperation>(std::make_unique<wt::PreparedOperation>(
        group->table, not_null(op, "op"), options != nullptr ? options : "", group->group))};
  });
}

warptune_status warptune_group_wait(warptune_group* group, warptune_stream stream) {
  return guarded([&] { not_null(group, "group")->group->wait(stream); });
}

void warptune_leave(warptune_group* group) { delete group; }
