ferry_add_test(choice_test SOURCES choice_test.cpp LIBRARIES ferry::tools)
