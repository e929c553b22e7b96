"""Speed, memory and accuracy beside other libraries, in a folder for each subject.

A subject's `PUBLISHED` lists the commands behind the manual's figures. `{data}` is the data folder.
"""
