#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fail.h"
#include "engine/kernels/kernels.h"

enum { MAX_TIERS = 4 };

static Tier usable[MAX_TIERS];
static int usable_count;
static pthread_once_t detected = PTHREAD_ONCE_INIT;

static void add_tier(const char *name, const RowKernels *rows, const KernelSet *fp32, const KernelSet *bf16,
                     const KernelSet *int8) {
    usable[usable_count++] =
        (Tier){name, rows, {[OFFRAMP_FP32] = fp32, [OFFRAMP_BF16] = bf16, [OFFRAMP_INT8] = int8}};
}

#if defined(__x86_64__)
#include <cpuid.h>

extern const RowKernels rows_avx2_f32, rows_avx512_f32;
extern const KernelSet set_avx2_f32, set_avx2_i16, set_avxvnni_u8, set_avx512_f32, set_avx512_bf16,
    set_avx512_u8;

static void add_native_tiers(void) {
    enum { AVX_VNNI = 1 << 4, AVX512_BF16 = 1 << 5 };
    unsigned leaf7 = 0, unused;
    __get_cpuid_count(7, 1, &leaf7, &unused, &unused, &unused);
    // The builtin also checks that the system saves the wide registers.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return;
    add_tier("avx2", &rows_avx2_f32, &set_avx2_f32, NULL, &set_avx2_i16);
    if (leaf7 & AVX_VNNI)
        add_tier("avxvnni", &rows_avx2_f32, &set_avx2_f32, NULL, &set_avxvnni_u8);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        add_tier("avx512", &rows_avx512_f32, &set_avx512_f32, leaf7 & AVX512_BF16 ? &set_avx512_bf16 : NULL,
                 __builtin_cpu_supports("avx512vnni") ? &set_avx512_u8 : &set_avx2_i16);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

extern const RowKernels rows_neon_f32;
extern const KernelSet set_neon_f32, set_neon_s8, set_neondot_s8;

static void add_native_tiers(void) {
    add_tier("neon", &rows_neon_f32, &set_neon_f32, NULL,
             getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? &set_neondot_s8 : &set_neon_s8);
}
#else
static void add_native_tiers(void) {}
#endif

extern const RowKernels rows_portable_f32;
extern const KernelSet set_portable_f32, set_portable_i16;

static void detect(void) {
    add_tier("portable", &rows_portable_f32, &set_portable_f32, NULL, &set_portable_i16);
    add_native_tiers();
}

int tier_list(const Tier **tiers) {
    pthread_once(&detected, detect);
    *tiers = usable;
    return usable_count;
}

OfframpStatus tier_select(const Tier **tier) {
    const Tier *tiers;
    const int count = tier_list(&tiers);
    const char *wanted = getenv("OFFRAMP_ISA");
    for (int i = count - 1; i >= 0; i--) {
        *tier = &tiers[i];
        if (!wanted || !*wanted || strcmp(wanted, tiers[i].name) == 0)
            return OFFRAMP_OK;
    }
    char names[64] = "";
    for (int i = 0; i < count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "", tiers[i].name);
    return FAIL(OFFRAMP_IMPOSSIBLE, "OFFRAMP_ISA is '%s', but this CPU runs only: %s", wanted, names);
}

OfframpStatus offramp_isa(const char **name) {
    const Tier *tier;
    TRY(tier_select(&tier));
    *name = tier->name;
    return OFFRAMP_OK;
}

const char *offramp_precision_name(OfframpPrecision precision) {
    static const char *const names[OFFRAMP_PRECISION_COUNT] = {"fp32", "bf16", "int8"};
    return names[precision];
}

double offramp_peak_gmacs(OfframpPrecision precision) {
    const Tier *tier;
    if (tier_select(&tier) != OFFRAMP_OK || !tier->sets[precision])
        return 0;
    double best = 0;
    for (const double end = clock_ms() + 20; clock_ms() < end;) {
        const double start = clock_ms();
        const double macs = (double)tier->sets[precision]->spin();
        const double rate = macs / (clock_ms() - start) * 1e-6;
        best = rate > best ? rate : best;
    }
    return best;
}
