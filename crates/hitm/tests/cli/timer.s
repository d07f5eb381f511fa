# The code that the tests of timer evidence sample. Each label is a place where a sample lands.
        .intel_syntax noprefix
        .text

        lock inc qword ptr [rdi]
after_atomic:
        ret

        mov rax, [rdi]
after_load:
        ret

        lea rax, [rdi + 8]
        mov rax, [rax]
after_overwriting_load:
        ret

        mov rax, [rip + pointer]
        mov rax, [rax + 8]
after_load_through_pointer:
        ret

        mov rdi, [rip + pointer]
1:      add qword ptr [rdi], 1
after_update_through_pointer:
        jmp 1b

# Stores once the count in ecx runs out.
        ret
2:      imul rax, rax
in_work:
        sub ecx, 1
        jne 2b
        mov [rdi], rax
        ret

# Stores if ecx is zero. A sample at the label can come by either way.
        test ecx, ecx
        jne after_optional_store
        mov [rdi], rax
after_optional_store:
        ret

# Updates unless ecx is zero. The flags at the label no longer say which.
        test ecx, ecx
        je 3f
        lock inc qword ptr [rdi]
after_either_way:
        ret
3:      inc rax
        jmp after_either_way

        .type pthread_mutex_lock, @function
pthread_mutex_lock:
        mov eax, [rdi + 16]
after_read_of_kind:
        ret
        .size pthread_mutex_lock, . - pthread_mutex_lock

        .data
pointer: .quad 0
        .section .note.GNU-stack, "", @progbits
