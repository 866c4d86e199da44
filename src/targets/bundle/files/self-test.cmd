@echo off
rem Checks this folder's files and stored answers, and ranks the providers. It takes --help.
setlocal
set FERRY_ORT_LIBRARY=
"%~dp0bin\ferry.exe" self-test %*
