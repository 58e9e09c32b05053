// The pool, and how many threads it should have.
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/runtime/cpus.h"
#include "engine/runtime/pool.h"
#include "tests/kernels/harness.h"

enum { MOST_UNITS = 100 };

static void count_visits(const void *job, int begin, int end, void *scratch) {
    atomic_int *visits = *(atomic_int *const *)job;
    for (int unit = begin; unit < end; unit++)
        visits[unit] += scratch != NULL;
}

static void every_unit_is_done_once(void **state) {
    (void)state;
    for (int threads = 2; threads <= 5; threads++) {
        OfframpPool *pool;
        assert_int_equal(offramp_pool_create(threads, &pool), OFFRAMP_OK);
        assert_ptr_equal(pool_hold(pool, 1), pool);
        for (int round = 0; round < 5 * MOST_UNITS; round++) {
            atomic_int visits[MOST_UNITS] = {0}, *job = visits;
            char scratch;
            pool_run(pool, count_visits, &job, round % MOST_UNITS, &scratch);
            for (int unit = 0; unit < MOST_UNITS; unit++)
                assert_int_equal(visits[unit], unit < round % MOST_UNITS);
            // Long enough for the helpers to fall asleep.
            if (round % MOST_UNITS == MOST_UNITS / 2)
                usleep(2000);
        }
        pool_release(pool);
        offramp_pool_free(pool);
    }
}

static void one_run_holds_a_pool_at_a_time(void **state) {
    (void)state;
    OfframpPool *pool;
    assert_int_equal(offramp_pool_create(0, &pool), OFFRAMP_INVALID);
    assert_int_equal(offramp_pool_create(2, &pool), OFFRAMP_OK);
    assert_non_null(pool_hold(pool, 0));
    assert_null(pool_hold(pool, 0));
    pool_release(pool);
    assert_non_null(pool_hold(pool, 0));
    offramp_pool_free(pool);
}

static void the_count_follows_the_affinity_mask(void **state) {
    (void)state;
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(offramp_cpu_count(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void the_tightest_quota_of_a_group_and_its_parents_holds(void **state) {
    (void)state;
    char root[] = "/tmp/offramp-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    assert_int_equal(mkdir("pod", 0700) | mkdir("pod/box", 0700) | mkdir("cpu", 0700), 0);
    assert_int_equal(cpus_quota("self", root), INT_MAX);

    write_text("self", "0::/pod/box\n");
    write_text("pod/box/cpu.max", "max 100000\n");
    assert_int_equal(cpus_quota("self", root), INT_MAX);
    write_text("pod/cpu.max", "250000 100000\n");
    assert_int_equal(cpus_quota("self", root), 3);
    write_text("pod/box/cpu.max", "50000 100000\n");
    assert_int_equal(cpus_quota("self", root), 1);

    // In version 1 a container sees its own group at the mount's root, whatever its name.
    write_text("self", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/1f3a\n");
    write_text("cpu/cpu.cfs_period_us", "100000\n");
    write_text("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpus_quota("self", root), INT_MAX);
    write_text("cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cpus_quota("self", root), 2);
    assert_int_equal(nftw(root, remove_entry, 4, FTW_DEPTH), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_unit_is_done_once),
                                       cmocka_unit_test(one_run_holds_a_pool_at_a_time),
                                       cmocka_unit_test(the_count_follows_the_affinity_mask),
                                       cmocka_unit_test(the_tightest_quota_of_a_group_and_its_parents_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
