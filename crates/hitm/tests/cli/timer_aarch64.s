// The twin of timer.s: the same labels, with the pointer in x0 and the count in w1.
        .arch armv8.1-a
        .text

        ldadd x2, x3, [x0]
after_atomic:
        ret

        ldr x2, [x0]
after_load:
        ret

        add x2, x0, 8
        ldr x2, [x2]
after_overwriting_load:
        ret

        adrp x2, pointer
        ldr x2, [x2, :lo12:pointer]
        ldr x2, [x2, 8]
after_load_through_pointer:
        ret

        adrp x0, pointer
        ldr x0, [x0, :lo12:pointer]
1:      stadd x2, [x0]
after_update_through_pointer:
        b 1b

// Stores once the count runs out.
        ret
2:      mul x2, x2, x2
in_work:
        subs w1, w1, 1
        b.ne 2b
        str x2, [x0]
        ret

// Stores if the count is zero. A sample at the label can come by either way.
        cbnz w1, after_optional_store
        str x2, [x0]
after_optional_store:
        ret

// Updates unless the count is zero.
        cmp w1, 0
        b.eq 3f
        ldadd x2, x3, [x0]
after_either_way:
        ret
3:      add x2, x2, 1
        b after_either_way

        .type pthread_mutex_lock, %function
pthread_mutex_lock:
        ldr w2, [x0, 16]
after_read_of_kind:
        ret
        .size pthread_mutex_lock, . - pthread_mutex_lock

        .data
        .balign 8
pointer: .quad 0
        .section .note.GNU-stack, "", %progbits
