// Dispatch data is always one piece, and is an NSData too.
#include "metal/foundation/data.hpp"

#include <sys/mman.h>

#include "objc/dispatch/queue.hpp"

using smelt::metal::DataObject;

SmeltDispatchObject _dispatch_data_empty;

// These are only compared, and never run.
const dispatch_block_t _dispatch_data_destructor_free = ^{
  smelt::objc::die("DISPATCH_DATA_DESTRUCTOR_FREE was called");
};
const dispatch_block_t _dispatch_data_destructor_munmap = ^{
  smelt::objc::die("DISPATCH_DATA_DESTRUCTOR_MUNMAP was called");
};

namespace {

[[gnu::constructor(101)]] void makeEmptyData() { _dispatch_data_empty.make<DataObject>(); }

std::string_view bytesOf(dispatch_data_t data, std::string_view call) {
  return smelt::dispatch::objectOf<DataObject>(data, call).bytes();
}

dispatch_data_t newData(std::string_view bytes) { return reinterpret_cast<dispatch_data_t>(new DataObject(bytes)); }

std::function<void(const char*)> deleterOf(dispatch_block_t destructor, size_t size, dispatch_queue_t queue) {
  using namespace smelt::dispatch;
  if (destructor == DISPATCH_DATA_DESTRUCTOR_FREE)
    return [](const char* bytes) { std::free(const_cast<char*>(bytes)); };
  if (destructor == DISPATCH_DATA_DESTRUCTOR_MUNMAP)
    return [size](const char* bytes) { munmap(const_cast<char*>(bytes), size); };
  Queue& target = objectOf<Queue>(queue ? queue : dispatch_get_global_queue(0, 0), "dispatch_data_create");
  return [&target, kept = hold(queue), job = jobOf(destructor)](const char*) { target.post(job); };
}

}  // namespace

dispatch_data_t dispatch_data_create(const void* bytes, size_t size, dispatch_queue_t queue,
                                     dispatch_block_t destructor) {
  const std::string_view whole(static_cast<const char*>(bytes), bytes ? size : 0);
  if (destructor == DISPATCH_DATA_DESTRUCTOR_DEFAULT) return newData(whole);
  auto data = std::make_unique<DataObject>();
  data->borrow({static_cast<const char*>(bytes), deleterOf(destructor, size, queue)}, whole.size());
  return reinterpret_cast<dispatch_data_t>(data.release());
}

size_t dispatch_data_get_size(dispatch_data_t data) { return data ? bytesOf(data, __func__).size() : 0; }

dispatch_data_t dispatch_data_create_map(dispatch_data_t data, const void** bytes, size_t* size) {
  const std::string_view whole = bytesOf(data, __func__);
  if (bytes) *bytes = whole.data();
  if (size) *size = whole.size();
  dispatch_retain(data);
  return data;
}

dispatch_data_t dispatch_data_create_concat(dispatch_data_t first, dispatch_data_t second) {
  return newData(std::string(bytesOf(first, __func__)).append(bytesOf(second, __func__)));
}

dispatch_data_t dispatch_data_create_subrange(dispatch_data_t data, size_t offset, size_t length) {
  const std::string_view whole = bytesOf(data, __func__);
  return newData(whole.substr(std::min(offset, whole.size()), length));
}

bool dispatch_data_apply(dispatch_data_t data, dispatch_data_applier_t applier) {
  const std::string_view whole = bytesOf(data, __func__);
  return whole.empty() || applier(data, 0, whole.data(), whole.size());
}
