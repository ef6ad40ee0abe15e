//! Unicorn and the CPU give the same answers through one interface, and survive what the code does.

use regcert_simulator::machine::{Emulator, Processor, Registers, SNIPPET_MEMORY, Stop, native};

fn both() -> [Box<dyn Processor>; 2] {
    [Box::new(Emulator::checking_alignment().unwrap()), native().unwrap().expect("an x86-64 Linux host")]
}

#[test]
fn a_snippet_sees_and_changes_registers_flags_and_memory() {
    // adc [rdi], rax; paddq xmm9, xmm1; fld1; faddp
    let code = [0x48, 0x11, 0x07, 0x66, 0x44, 0x0f, 0xd4, 0xc9, 0xd9, 0xe8, 0xde, 0xc1];
    for mut processor in both() {
        let mut registers = Registers::default();
        (registers.general[0], registers.general[7], registers.flags) = (u64::MAX - 7, SNIPPET_MEMORY, 1);
        (registers.vector[1], registers.vector[9]) = (5 << 64, 2 << 64 | 1);
        registers.x87 = vec![0x3fff_8000_0000_0000_0000];
        let mut memory = 7u64.to_le_bytes();
        assert_eq!(processor.run_snippet(&code, &mut registers, &mut memory).unwrap(), Stop::Halted);
        assert_eq!((memory, registers.flags, registers.vector[9]), ([0; 8], 0x55, 7 << 64 | 1));
        assert_eq!(registers.x87, [0x4000_8000_0000_0000_0000]);
    }
}

#[test]
fn faults_and_hangs_are_reported_and_leave_the_processor_usable() {
    let divide_by_zero = [0x48, 0xf7, 0xf1];
    let load_null = [0x48, 0x8b, 0x00];
    let misaligned_movaps = [0x0f, 0x28, 0x47, 0x08];
    for mut processor in both() {
        let mut run = |code: &[u8]| {
            let mut registers = Registers::default();
            registers.general[7] = SNIPPET_MEMORY;
            processor.run_snippet(code, &mut registers, &mut []).unwrap()
        };
        for code in [&divide_by_zero[..], &divide_by_zero, &load_null, &misaligned_movaps, &[0x0f, 0x0b]] {
            assert!(matches!(run(code), Stop::Fault(_)), "{code:x?}");
            assert_eq!(run(&[0x90]), Stop::Halted);
        }
        assert_eq!(run(&[0xeb, 0xfe]), Stop::Hang);
        assert_eq!(run(&[0x90]), Stop::Halted);
    }
}
