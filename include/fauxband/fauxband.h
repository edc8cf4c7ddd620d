/* Faults, findings and virtual time for programs on the Fauxband emulator. Link with
 * libfauxband.so.0.
 *
 * The fault and finding calls are thread-safe. A simulation belongs to one thread.
 * A call that fails returns -1, sets errno, and leaves its reason for fauxband_last_error. */

#ifndef FAUXBAND_FAUXBAND_H_
#define FAUXBAND_FAUXBAND_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why this thread's last call failed. Never null. */
const char* fauxband_last_error(void);

/* Puts a rule such as "drop op=ack rate=5%" in force in this process, and returns its id. */
int fauxband_fault_add(const char* rule);
/* These three know only rules that fauxband_fault_add gave. Removing a rule ends its outage. */
int fauxband_fault_remove(int id);
void fauxband_fault_clear(void);
int64_t fauxband_fault_count(int id);

/* How many PDs, regions, windows, CQs, QPs, SRQs and address handles this process holds. */
int64_t fauxband_object_count(void);

/* Turns checks such as "all" or "leak,rnr" on, besides those of the FAUXBAND_* variables: in the
 * simulation if there is one, or else in this process. EBUSY while the program holds objects. */
int fauxband_checks_enable(const char* list);
/* Until the next clear, findings of this check are only listed. They are not printed, and fail
 * neither the process nor its run. */
int fauxband_finding_expect(const char* check);
/* How many different findings this process has had since the last clear. */
int fauxband_finding_count(void);
/* From index 0 on, or null. A text lasts until this thread asks for another. */
const char* fauxband_finding_check(int index);
const char* fauxband_finding_text(int index);
/* Empties the list, and expects nothing more. */
void fauxband_finding_clear(void);

/* From here until the stop, devices that the program opens are on a simulated fabric, in virtual
 * time. `profile` is a name or a file; null is "default". Of the FAUXBAND_* variables it reads
 * only those of checks, explanations, captures and traces. */
int fauxband_simulation_start(const char* profile, int devices, uint64_t seed);
/* The same with hosts host0 to hostN-1, or with those of a topology file. */
int fauxband_simulation_start_hosts(int hosts, const char* profile, int devices, uint64_t seed);
int fauxband_simulation_start_topology(const char* path, uint64_t seed);
/* The program starts on the first host. From now on it is on this one: it finds that host's devices
 * and IAs, and makes its rdma_cm ids there. What it has already opened stays where it is. */
int fauxband_simulation_use_host(const char* host);
/* EBUSY, and the simulation goes on, while the program holds objects of it. Devices, IAs and
 * rdma_cm's ids and channels may be closed later. Until then they stay on its fabric. */
int fauxband_simulation_stop(void);

/* All in nanoseconds of virtual time. Waits in DAT, verbs and rdma_cm, and polls that find nothing,
 * let it pass too. */
int64_t fauxband_simulation_now(void);
int fauxband_simulation_run_for(int64_t duration);
/* Until `done(context)` is not 0. A negative `timeout` is none. ETIMEDOUT, or EDEADLK if nothing is
 * left that could happen. */
int fauxband_simulation_run_until(int (*done)(void*), void* context, int64_t timeout);

#ifdef __cplusplus
}
#endif

#endif
