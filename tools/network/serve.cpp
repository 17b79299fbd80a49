#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "service/api.hpp"
#include "service/log.hpp"
#include "tools/network.hpp"
#include "tools/network/commands.hpp"
#include "tools/report.hpp"
#include "tools/report_data.hpp"
#include "tuner/process.hpp"

namespace wt {
namespace {

constexpr int kPort = 8470;

Address read_address(const Invocation& invocation) {
  const std::string text = invocation.text("listen").value_or("127.0.0.1");
  if (const auto address = parse_address(text, kPort)) return *address;
  reject("--listen must be HOST or HOST:PORT, with an IPv6 address in brackets, not {}", quote(text));
}

std::optional<Certificate> read_certificate(const Invocation& invocation) {
  if (invocation.has("tls-cert") != invocation.has("tls-key")) reject("give --tls-cert and --tls-key together");
  if (!invocation.has("tls-cert")) return std::nullopt;
  return Certificate{invocation.flags.at("tls-cert"), invocation.flags.at("tls-key")};
}

ServiceSettings read_settings(const Invocation& invocation) {
  ServiceSettings settings{.cache = fs::absolute(invocation.cache_path())};
  const std::string folders = invocation.text("op").value_or("");
  for (const std::string_view folder : split(folders, ",")) settings.operation_folders.emplace_back(folder);
  settings.queue_capacity = invocation.integer("queue", 1, 100'000).value_or(10'000);
  settings.target.memory_bytes = invocation.gpu_memory_bytes().value_or(std::size_t{4} << 30);

  TuneCommand& tune = settings.tune;
  tune.program = program_beside("warptune");
  tune.folder = settings.cache.string() + ".service";
  tune.flags = {"--when-idle", fmt::format("--gpu-memory={}", settings.target.memory_bytes >> 20),
                fmt::format("--jobs={}", invocation.jobs()), "--cache=" + settings.cache.string()};
  if (const auto gpu = invocation.text("gpu")) tune.flags.push_back("--gpu=" + *gpu);
  tune.quick_flags = {fmt::format("--budget={}s", invocation.seconds("quick").value_or(3)), "--no-baseline"};
  tune.full_flags = {fmt::format("--budget={}", invocation.integer("budget", 1, 1'000'000).value_or(600))};
  settings.target.gpu = choose_gpu(invocation, {});
  return settings;
}

bool is_here(const Gpu& gpu) {
  try {
    return std::ranges::count(local_gpus(), gpu) > 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

int serve(const Invocation& invocation) {
  if (!invocation.words.empty()) reject("unexpected {}; shapes come over HTTP", quote(invocation.words[0]));
  const Address address = read_address(invocation);
  const auto certificate = read_certificate(invocation);
  std::optional<Service> service;  // it outlives the server's threads
  HttpServer server(Gate(address, read_token(invocation.text("token-file"))), certificate);
  service.emplace(read_settings(invocation));
  add_routes(server, *service, {dashboard_page(), report_data});

  catch_interrupts();
  fmt::print("{}\n", server.start(address));
  static_cast<void>(std::fflush(stdout));
  const Gpu& gpu = service->settings().target.gpu;
  log_line(is_here(gpu) ? fmt::format("Tuning on {}.", gpu.name)
                        : fmt::format("There is no {} here, so configs are shipped or predicted.", gpu.name));
  if (!certificate && !address.is_loopback())
    log_line("Without --tls-cert or a proxy with HTTPS, the token travels in the clear and `sync` will not connect.");
  Trouble trouble;
  while (rest(Seconds(trouble.attempt([&] { service->step(); }) ? 0.05 : 2))) continue;
  return 0;
}

}  // namespace wt
