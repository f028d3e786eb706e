//! All that we know of the effects of library functions. A function that is not listed may do anything.

use std::sync::LazyLock;

use gradsmith_ir::Effect::{self, *};
use rustc_hash::FxHashMap;

use crate::tree::{self, Purity};

/// Each row holds names, which stand for the implementation's functions only. A C++ name has no template arguments,
/// and stands for all its overloads. `Class::*` is each member that no other row names.
#[rustfmt::skip]
const STANDARD: &[(Effect, &str)] = &[
    // C
    (Computes, "
        abs labs llabs imaxabs div ldiv lldiv ffs ffsl ffsll
        isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit tolower
        toupper __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc
        memchr memrchr memcmp bcmp memcpy memmove memset bzero strcasecmp strcat strchr strcmp strcoll strcpy strcspn
        strdup strerror strerror_r strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn
        strstr strtok_r stpcpy wcslen wcscmp wmemchr wmemcmp wmemcpy wmemmove wmemset char_memchr
        __memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk
        atof atoi atol atoll strtod strtof strtold strtol strtoll strtoul strtoull sscanf vsscanf
        malloc calloc realloc free aligned_alloc posix_memalign
        rand_r erand48 nrand48 jrand48 difftime mktime gmtime_r localtime_r
        getenv secure_getenv getpid getppid gettid getuid getpagesize sysconf isatty fileno pthread_self
        pthread_equal sched_yield sleep usleep nanosleep fegetround
        frexp frexpf frexpl remquo remquof remquol lgamma_r lgammaf_r lgammal_r ilogb ilogbf ilogbl
        lrint lrintf lrintl llrint llrintf llrintl lround lroundf lroundl llround llroundf llroundl
        nan nanf nanl finite isnan isinf isnormal fpclassify significand drem
        add_overflow sub_overflow mul_overflow sadd_overflow saddl_overflow saddll_overflow uadd_overflow
        uaddl_overflow uaddll_overflow smul_overflow smull_overflow smulll_overflow umul_overflow umull_overflow
        umulll_overflow ssub_overflow ssubl_overflow ssubll_overflow usub_overflow usubl_overflow usubll_overflow
        object_size dynamic_object_size ia32_pause _mm_pause _mm_prefetch"),
    (Formats, "
        sprintf snprintf vsprintf vsnprintf asprintf swprintf __sprintf_chk __snprintf_chk __vsprintf_chk
        __vsnprintf_chk strftime strfromd strfromf strfroml gcvt"),
    (Prints, "printf vprintf wprintf puts putchar perror syslog warn warnx __printf_chk __vprintf_chk"),
    (Writes, "
        fprintf vfprintf dprintf fwprintf __fprintf_chk __vfprintf_chk fputs fputc putc fwrite fflush write pwrite
        fputs_unlocked fputc_unlocked putc_unlocked putchar_unlocked fwrite_unlocked fopen fopen64 fdopen fclose
        open close fsync ferror clearerr"),
    (Reads, "
        scanf vscanf fscanf vfscanf fgets fgetc getc getchar getline getdelim ungetc fread read pread feof fseek
        fseeko ftell ftello rewind lseek tmpfile"),
    (Draws, "
        rand srand random srandom random_r drand48 lrand48 mrand48 srand48 arc4random arc4random_uniform getrandom
        getentropy time clock clock_gettime gettimeofday timespec_get getrusage times localtime gmtime ctime asctime
        strtok sched_getcpu __rdtsc ia32_rdtsc readcyclecounter"),
    (Locks, "
        pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock
        pthread_mutex_unlock pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_tryrdlock
        pthread_rwlock_trywrlock pthread_rwlock_unlock pthread_spin_lock pthread_spin_trylock pthread_spin_unlock
        __gthrw_pthread_mutex_lock __gthrw_pthread_mutex_trylock __gthrw_pthread_mutex_unlock
        flockfile funlockfile mtx_lock mtx_trylock mtx_unlock"),
    (Waits, "
        pthread_barrier_wait pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_cond_signal
        pthread_cond_broadcast sem_wait sem_trywait sem_post std::condition_variable::*"),
    (LocatesErrno, "__errno_location"),
    (TestsFloatFlags, "fetestexcept"),
    (ClearsFloatFlags, "feclearexcept"),
    (SetsRounding, "fesetround fesetenv feupdateenv _mm_setcsr"),
    (Jumps, "setjmp _setjmp sigsetjmp __sigsetjmp longjmp _longjmp siglongjmp swapcontext setcontext"),

    // The compiler's own, and ours
    (Atomic { orders: false }, "
        __atomic_load_n __atomic_fetch_add __atomic_fetch_sub __atomic_fetch_and __atomic_fetch_or __atomic_fetch_xor
        __atomic_fetch_nand __atomic_fetch_min __atomic_fetch_max __atomic_add_fetch __atomic_sub_fetch
        __atomic_and_fetch __atomic_or_fetch __atomic_xor_fetch __atomic_nand_fetch __atomic_min_fetch
        __atomic_max_fetch __sync_fetch_and_add_4 __sync_fetch_and_add_8 __sync_add_and_fetch_4
        __sync_add_and_fetch_8"),
    (Atomic { orders: true }, "
        __atomic_store_n __atomic_exchange_n __atomic_compare_exchange_n __atomic_test_and_set __atomic_clear"),
    (Waits, "__atomic_thread_fence __atomic_signal_fence __sync_synchronize"),
    (Computes, "
        gradsmith::is_a gradsmith::distance_to gradsmith::type_of gradsmith::type_in_vtable
        gradsmith::statics::is_unmade __atomic_is_lock_free __atomic_always_lock_free"),
    (Draws, "gradsmith::statics::* gradsmith::throwing::*"),

    // C++
    (Computes, "
        std::basic_string::* std::operator+ std::operator== std::operator!= std::operator< std::operator<=
        std::operator> std::operator>= std::operator<=> std::swap std::operator\"\"s std::hash::* std::_Hash_bytes
        std::to_string std::to_wstring std::stoi std::stol std::stoll std::stoul std::stoull std::stof std::stod
        std::stold std::from_chars std::format std::vformat
        std::exception::* std::logic_error::* std::domain_error::* std::invalid_argument::* std::length_error::*
        std::out_of_range::* std::runtime_error::* std::range_error::* std::overflow_error::* std::underflow_error::*
        std::system_error::* std::bad_alloc::* std::bad_array_new_length::* std::bad_cast::* std::bad_function_call::*
        std::bad_optional_access::* std::bad_variant_access::* std::bad_any_cast::* std::bad_weak_ptr::*
        std::uncaught_exception std::uncaught_exceptions std::generic_category std::system_category std::type_info::*
        std::_Rb_tree_increment std::_Rb_tree_decrement std::_Rb_tree_insert_and_rebalance
        std::_Rb_tree_rebalance_for_erase std::__detail::_List_node_base::* std::__detail::_Prime_rehash_policy::*
        std::_Sp_make_shared_tag::* std::__next_prime std::thread::hardware_concurrency"),
    (Registers, "
        __gnu_debug::_Safe_sequence_base::* __gnu_debug::_Safe_sequence::* __gnu_debug::_Safe_iterator_base::*
        __gnu_debug::_Safe_unordered_container_base::* __gnu_debug::_Safe_local_iterator_base::*"),
    (Prints, "std::__libcpp_verbose_abort"),
    (Indexes, "std::map::operator[] std::unordered_map::operator[]"),
    (Formats, "
        std::to_chars std::ios_base::* std::basic_ios::* std::locale::* std::ctype::* std::use_facet std::has_facet
        std::boolalpha std::noboolalpha std::showbase std::noshowbase std::showpoint std::noshowpoint std::showpos
        std::noshowpos std::skipws std::noskipws std::uppercase std::nouppercase std::unitbuf std::nounitbuf
        std::internal std::left std::right std::dec std::hex std::oct std::fixed std::scientific std::hexfloat
        std::defaultfloat"),
    (Writes, "
        std::operator<< std::basic_ostream::* std::basic_ostringstream::* std::basic_stringstream::*
        std::basic_stringbuf::* std::basic_iostream::* std::basic_ofstream::* std::endl std::ends std::flush
        std::__ostream_insert std::print std::println std::vprint_unicode std::vprint_nonunicode"),
    (Reads, "
        std::operator>> std::getline std::ws std::basic_istream::* std::basic_istringstream::* std::basic_ifstream::*
        std::basic_fstream::* std::basic_streambuf::* std::basic_filebuf::*"),
    (Draws, "
        std::random_device::* std::chrono::steady_clock::now std::chrono::system_clock::now"),
    (RunsOutOfMemory, "std::__throw_bad_alloc std::__throw_bad_array_new_length std::__throw_length_error"),

    // OpenMP
    (Computes, "
        omp_get_thread_num omp_get_num_threads omp_get_max_threads omp_get_num_procs omp_get_thread_limit
        omp_in_parallel omp_get_level omp_get_active_level omp_get_dynamic omp_get_nested omp_get_max_active_levels
        omp_get_ancestor_thread_num omp_get_team_size omp_get_wtick omp_set_num_threads omp_set_dynamic
        omp_set_nested omp_set_max_active_levels omp_set_schedule"),
    (Draws, "omp_get_wtime"),
    (Locks, "
        omp_init_lock omp_destroy_lock omp_set_lock omp_unset_lock omp_test_lock omp_init_nest_lock
        omp_destroy_nest_lock omp_set_nest_lock omp_unset_nest_lock omp_test_nest_lock"),

    // CUDA
    (Computes, "
        cudaGetLastError cudaPeekAtLastError cudaGetErrorString cudaGetErrorName cudaDeviceSynchronize cudaGetDevice
        cudaSetDevice cudaGetDeviceCount cudaGetDeviceProperties cudaGetDeviceProperties_v2 cudaDeviceGetAttribute
        cudaDeviceGetLimit cudaDeviceSetLimit cudaMemGetInfo cudaStreamCreate cudaStreamCreateWithFlags
        cudaStreamCreateWithPriority cudaStreamDestroy cudaStreamSynchronize cudaStreamQuery cudaStreamWaitEvent
        cudaEventCreate cudaEventCreateWithFlags cudaEventDestroy cudaEventRecord cudaEventSynchronize cudaEventQuery
        cudaEventElapsedTime cudaMemPrefetchAsync cudaMemAdvise cudaPointerGetAttributes cudaHostAlloc
        cudaHostRegister cudaHostUnregister cudaHostGetDevicePointer cudaFuncSetAttribute cudaFuncSetCacheConfig
        cudaOccupancyMaxActiveBlocksPerMultiprocessor
        __popc __popcll __clz __clzll __ffs __ffsll __brev __brevll __mul24 __umul24 __mulhi __umulhi __mul64hi
        __umul64hi __activemask __ldg min max umin umax llmin llmax ullmin ullmax __isnan __isnanf __isinf __isinff
        __finite __finitef isfinite signbit __int2float_rn __uint2float_rn __int2double_rn __uint2double_rn
        __int_as_float __uint_as_float __longlong_as_double __hiloint2double
        __float2int_rd __float2int_rn __float2int_ru __float2int_rz __float2uint_rd __float2uint_rn __float2uint_ru
        __float2uint_rz __double2int_rd __double2int_rn __double2int_ru __double2int_rz __double2ll_rd __double2ll_rn
        __double2ll_ru __double2ll_rz"),
    (Atomic { orders: false }, "atomicAdd atomicSub atomicMin atomicMax atomicInc atomicDec atomicAnd atomicOr atomicXor"),
    (Atomic { orders: true }, "atomicCAS atomicExch"),
    (Draws, "clock64 __ballot_sync __any_sync __all_sync __shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync"),
    (Waits, "
        __syncwarp __syncthreads_count __syncthreads_and __syncthreads_or __threadfence __threadfence_block
        __threadfence_system"),
    (Hides, "
        std::bit_cast __float_as_int __float_as_uint __double_as_longlong __double2hiint __double2loint _cvtss_sh
        __float2half __float2half_rn __float2half_rz __float2half_rd __float2half_ru __double2half __float2half2_rn
        __floats2half2_rn __float22half2_rn __float2bfloat16 __float2bfloat16_rn __float2bfloat16_rz
        __float2bfloat16_rd __float2bfloat16_ru __double2bfloat16 __float2bfloat162_rn __floats2bfloat162_rn
        __float22bfloat162_rn __nv_cvt_float_to_fp8 __nv_cvt_double_to_fp8 __nv_cvt_float2_to_fp8x2
        __half::* __half2::* __nv_bfloat16::* __nv_bfloat162::* __nv_fp8_e4m3::* __nv_fp8_e5m2::*"),
];

/// By the linker's symbol, or for Eigen's internals and glog's classes by their `library_name`.
#[rustfmt::skip]
const OTHERS: &[(Effect, &str)] = &[
    (Computes, "
        Eigen::manage_caching_sizes Eigen::manage_multi_threading
        MPI_Comm_rank MPI_Comm_size MPI_Initialized MPI_Get_processor_name MPI_Wtick
        MPI_Cart_coords MPI_Cart_rank MPI_Cart_shift MPI_Cart_get MPI_Dims_create"),
    (Writes, "
        _ZN5boost16assertion_failedEPKcS1_S1_l _ZN5boost20assertion_failed_msgEPKcS1_S1_S1_l
        google::LogMessage::* google::LogMessageFatal::* google::base::CheckOpMessageBuilder::*
        google::logging::internal::CheckOpMessageBuilder::*"),
    (Draws, "MPI_Wtime MPI_Barrier MPI_Abort MPI_Probe MPI_Iprobe"),
    (Hides, "
        MPI_Send MPI_Bsend MPI_Rsend MPI_Ssend MPI_Isend MPI_Ibsend MPI_Irsend MPI_Issend MPI_Send_init MPI_Sendrecv
        MPI_Recv MPI_Irecv MPI_Recv_init MPI_Mrecv MPI_Imrecv MPI_Get MPI_Rget MPI_Unpack
        MPI_Sendrecv_replace MPI_Bcast MPI_Ibcast MPI_Gather MPI_Gatherv MPI_Igather MPI_Igatherv MPI_Scatter
        MPI_Scatterv MPI_Iscatter MPI_Iscatterv MPI_Allgather MPI_Allgatherv MPI_Iallgather MPI_Iallgatherv
        MPI_Alltoall MPI_Alltoallv MPI_Alltoallw MPI_Ialltoall MPI_Ialltoallv MPI_Ialltoallw MPI_Reduce MPI_Ireduce
        MPI_Allreduce MPI_Iallreduce MPI_Reduce_scatter MPI_Reduce_scatter_block MPI_Ireduce_scatter
        MPI_Ireduce_scatter_block MPI_Scan MPI_Iscan MPI_Exscan MPI_Iexscan MPI_Neighbor_allgather
        MPI_Neighbor_allgatherv MPI_Neighbor_alltoall MPI_Neighbor_alltoallv MPI_Neighbor_alltoallw MPI_Put MPI_Rput
        MPI_Accumulate MPI_Raccumulate MPI_Get_accumulate MPI_Fetch_and_op MPI_Win_create MPI_Pack"),
];

type Table = LazyLock<FxHashMap<&'static str, Effect>>;

fn index(rows: &[(Effect, &'static str)]) -> FxHashMap<&'static str, Effect> {
    rows.iter()
        .flat_map(|&(effect, names)| names.split_whitespace().map(move |name| (name, effect)))
        .collect()
}

/// For a function of the implementation's, by its qualified name.
pub(crate) fn of_standard(name: &str) -> Option<Effect> {
    static TABLE: Table = LazyLock::new(|| index(STANDARD));
    let of_class = || TABLE.get(format!("{}::*", name.rsplit_once("::")?.0).as_str());
    // The only names with a space are those of `new` and `delete`.
    let manages_memory =
        ["operator new", "operator new[]", "operator delete", "operator delete[]"].contains(&name);
    TABLE.get(name).or_else(of_class).copied().or(manages_memory.then_some(Computes))
}

pub(crate) fn of(function: &tree::Function) -> Effect {
    static TABLE: Table = LazyLock::new(|| index(OTHERS));
    let listed = match &function.standard_name {
        Some(name) => of_standard(name),
        None => function
            .library_name
            .as_deref()
            .or(function.symbol.as_deref())
            .and_then(|name| TABLE.get(name).copied()),
    };
    listed.unwrap_or(match function.purity {
        Purity::Const => Computes,
        Purity::Pure => Observes,
        Purity::Unknown => Unknown,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_listed_once() {
        for rows in [STANDARD, OTHERS] {
            let mut names: Vec<&str> = rows.iter().flat_map(|(_, names)| names.split_whitespace()).collect();
            names.sort();
            assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
        }
    }

    #[test]
    fn only_whole_names_count() {
        assert_eq!(of_standard("putchar"), Some(Prints));
        assert_eq!(of_standard("std::basic_ostream::put"), Some(Writes));
        assert_eq!(["compute_next", "putenv", "std::basic_ostream_like::put"].map(of_standard), [None; 3]);
    }
}
