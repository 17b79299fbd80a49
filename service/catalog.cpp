#include "service/catalog.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace wt {

Catalog::Catalog(const std::vector<std::string>& folders) {
  std::vector<std::string> words = builtin_operation_names();
  for (const std::string& folder : folders) words.push_back(fs::absolute(folder));
  for (const std::string& word : words) {
    const OperationPtr operation = load_operation(word);
    entries_[operation->name] = {operation, word};
  }
}

const Catalog::Entry& Catalog::at(const std::string& name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  reject("the service has no operation {}; it has {}", quote(name), join(names, ", "));
}

}  // namespace wt
