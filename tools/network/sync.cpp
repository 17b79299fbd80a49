#include "base/error.hpp"
#include "base/text.hpp"
#include "service/gate.hpp"
#include "service/log.hpp"
#include "service/miss_sender.hpp"
#include "service/table_fetcher.hpp"
#include "tools/network/commands.hpp"
#include "tuner/process.hpp"

namespace wt {

int sync_with_service(const Invocation& invocation) {
  if (invocation.words.size() != 1) reject("name the service's URL, such as http://127.0.0.1:8470");
  const auto table = invocation.text("table");
  const auto misses = invocation.text("misses");
  const auto pin = invocation.text("pin");
  if (!table && !misses) reject("give --table FILE, --misses FOLDER or both");
  if (pin && !table) reject("--pin needs --table");
  if (pin && !is_version(*pin)) reject("--pin must be a version of 16 hexadecimal digits, not {}", quote(*pin));
  const Seconds interval(invocation.seconds("interval").value_or(0.5));

  Client client(parse_service_url(invocation.words[0]), read_token(invocation.text("token-file")),
                invocation.text("ca-file"));
  std::optional<TableFetcher> fetcher;
  std::optional<MissSender> sender;
  if (table) fetcher.emplace(client, *table, pin);
  if (misses) sender.emplace(client, *misses);
  if (invocation.has("once")) {
    if (fetcher) fetcher->fetch();
    if (sender) sender->send();
    return 0;
  }

  catch_interrupts();
  Trouble fetching;
  Trouble sending;
  do {
    if (fetcher) fetching.attempt([&] { fetcher->fetch(); });
    if (sender) sending.attempt([&] { sender->send(); });
  } while (rest(interval));
  return 0;
}

}  // namespace wt
