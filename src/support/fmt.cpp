// fmt's compiled part, built in so that users need no libfmt.so. fmt 9's own sources don't pass Clang 22's consteval.
#define FMT_CONSTEVAL
#include <fmt/format-inl.h>

template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(locale_ref) -> char;
