// Turns the clock of the Verilated bench and serves its storage port. Python loads this with ctypes.

#include <cstdint>
#include <cstring>
#include <map>
#include <string>

#include "Vtop.h"

#if VM_TRACE_FST
#include "verilated_fst_c.h"
using Waves = VerilatedFstC;
#elif VM_TRACE
#include "verilated_vcd_c.h"
using Waves = VerilatedVcdC;
#endif

struct Simulation {
    VerilatedContext context;
    Vtop bench;
    uint8_t* const memory;
#if VM_TRACE
    Waves waves;
#endif

    Simulation(uint8_t* memory, const char* waves_path) : bench(prepare(context), ""), memory(memory) {
#if VM_TRACE
        bench.trace(&waves, 99);
        waves.open(waves_path);
#endif
        set_clock(0);
    }

    static VerilatedContext* prepare(VerilatedContext& context) {
        context.threads(1);  // or Verilator starts a pool of idle ones
        context.traceEverOn(VM_TRACE);
        return &context;
    }

    void set_clock(uint8_t level) {
        bench.clk = level;
        bench.eval();
#if VM_TRACE
        waves.dump(context.time());
        context.timeInc(CLOCK_NS / 2);
#endif
    }

    // On a little-endian host a port of any width is its bytes in order.
    void serve_storage() {
        constexpr size_t word_bytes = sizeof bench.storage_read_data;
        if (bench.storage_write) {
            const auto* data = reinterpret_cast<const uint8_t*>(&bench.storage_write_data);
            for (size_t i = 0; i < word_bytes; i++)
                if (bench.storage_write_strobes >> i & 1) memory[bench.storage_write_offset + i] = data[i];
        }
        if (bench.storage_read) std::memcpy(&bench.storage_read_data, memory + bench.storage_read_offset, word_bytes);
    }
};

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT Simulation* bench_open(uint8_t* memory, const char* waves_path) { return new Simulation(memory, waves_path); }

EXPORT void bench_close(Simulation* simulation) {
    Verilated::threadContextp(&simulation->context);  // Verilator's destructors use the latest one, perhaps another's
    delete simulation;
}

EXPORT uint32_t* bench_port(Simulation* simulation, const char* name) {
#define PORT(port) {#port, &simulation->bench.port}
    const std::map<std::string, uint32_t*> ports = {
        PORT(latency), PORT(requests), PORT(size),     PORT(start_read), PORT(start_write),
        PORT(offset),  PORT(value),    PORT(answered), PORT(answer),     PORT(irq),
    };
    return ports.at(name);
}

EXPORT void bench_run(Simulation* simulation, int64_t cycles, const uint32_t* until) {
    for (; cycles > 0 && !(until && *until); cycles--) {
        simulation->serve_storage();
        simulation->set_clock(1);
        simulation->set_clock(0);
    }
}
