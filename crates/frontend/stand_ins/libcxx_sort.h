// libc++ compiles `std::sort` of numbers into its library. With a comparison of our own, it has a body.
#ifdef _LIBCPP_VERSION
namespace gradsmith {
namespace stand_in {
namespace standard {

template <class Real, class Less, class = typename std::enable_if<std::is_floating_point<Real>::value>::type>
void sort(Real* first, Real* last, Less&) {
  std::sort(first, last, [](Real one, Real other) { return one < other; });
}

}  // namespace standard
}  // namespace stand_in
}  // namespace gradsmith
#endif
