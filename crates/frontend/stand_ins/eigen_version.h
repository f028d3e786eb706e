// Stand-ins name Eigen's private members, so they serve only the versions that they have been checked
// against.
#if EIGEN_WORLD_VERSION == 3 && \
    (EIGEN_MAJOR_VERSION == 4 || (EIGEN_MAJOR_VERSION == 5 && EIGEN_MINOR_VERSION == 0))
#if !defined(__CUDA__) && !(EIGEN_MAJOR_VERSION == 4 && EIGEN_MINOR_VERSION >= 90)
#define GRADSMITH_KNOWS_EIGEN 1
#endif
#endif

namespace gradsmith {
namespace stand_in {

template <class Scalar>
struct HasLibrary {
  static constexpr bool value = false;
};

#ifdef GRADSMITH_KNOWS_EIGEN
template <>
struct HasLibrary<float> {
  static constexpr bool value = true;
};

template <>
struct HasLibrary<double> : HasLibrary<float> {};
#endif

constexpr int is_large(int most) { return most < 0 || most > 16; }

}  // namespace stand_in
}  // namespace gradsmith

// For Eigen's `product_type`. A product that has no stand-in, or that is large in only one of its three
// sizes, is computed coefficient by coefficient.
#define GRADSMITH_PRODUCT_TYPE(own)                                                               \
  ((own != int(GemmProduct) && own != int(GemvProduct)) ||                                        \
           (::gradsmith::stand_in::HasLibrary<typename traits<Lhs>::Scalar>::value &&             \
            ::gradsmith::stand_in::HasLibrary<typename traits<Rhs>::Scalar>::value &&             \
            ::gradsmith::stand_in::is_large(MaxRows) + ::gradsmith::stand_in::is_large(MaxCols) + \
                    ::gradsmith::stand_in::is_large(MaxDepth) >=                                  \
                2)                                                                                \
       ? own                                                                                      \
       : int(CoeffBasedProductMode))
