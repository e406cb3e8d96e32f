namespace metal {

template <class T>
void __log_argument(T value) {
  if constexpr (is_vector_v<T>) {
    __log_argument(value.x);
    __log_argument(value.y);
    if constexpr (__shape<T>::width > 2) __log_argument(value.z);
    if constexpr (__shape<T>::width > 3) __log_argument(value.w);
  } else if constexpr (__is_same(T, constant char*)) {
    __smelt_log_string(value);
  } else if constexpr (__is_floating_point(T)) {
    __smelt_log_float(value);
  } else if constexpr (__is_signed(T) || __is_enum(T)) {
    __smelt_log_signed(long(value));
  } else {
    __smelt_log_unsigned(ulong(value));
  }
}

/// Every level is printed, without the subsystem and category.
struct os_log {
  constexpr os_log(constant char* /*subsystem*/, constant char* /*category*/) {}

#define __SMELT_LEVEL(name)                                 \
  template <class... A>                                     \
  static void name(constant char* format, A... arguments) { \
    (__log_argument(arguments), ...);                       \
    __smelt_log_message(format);                            \
  }
  __SMELT_LEVEL(log) __SMELT_LEVEL(log_debug) __SMELT_LEVEL(log_info) __SMELT_LEVEL(log_error) __SMELT_LEVEL(log_fault)
#undef __SMELT_LEVEL
};

constexpr constant os_log os_log_default("", "");

}  // namespace metal
